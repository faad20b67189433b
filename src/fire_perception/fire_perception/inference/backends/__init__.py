"""The runtimes that execute a model: OpenVINO, ONNX Runtime and TensorRT."""
