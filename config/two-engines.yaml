# The configuration of the ESCFM-YOLO paper: a model and an engine for each class. See docs/training.md to train both.
/**/flame_detector:
  ros__parameters:
    model: flame.onnx
/**/smoke_detector:
  ros__parameters:
    model: smoke.onnx
