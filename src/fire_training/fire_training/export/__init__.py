"""Export of networks as the ONNX files that the runtime loads."""
