"""The peer of versus.py: Ultralytics YOLO26n with two classes. It runs in a separate environment.

python yolo26n.py export DIRECTORY VIDEO HEIGHT WIDTH    prints a JSON object of the exported models
python yolo26n.py predict MODEL VIDEO HEIGHT WIDTH         prints a line for each frame

Its weights are untrained, which biases the result in its favor: with no detections, it builds no boxes.
"""

import json
import os
import sys
from pathlib import Path

os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "NNCF_CI": "1"}
sys.modules["openvino_telemetry"] = None
sys.stdout = sys.stderr  # Ultralytics logs to standard output

import cv2  # noqa: E402
import torch  # noqa: E402
from ultralytics import YOLO  # noqa: E402
from ultralytics.nn.tasks import DetectionModel  # noqa: E402

CALIBRATION_FRAMES = 32


def export_models(directory: Path, video: str, size: list[int]) -> dict[str, str]:
    """Export the network for input `size` into `directory`, and return each format's path by name."""
    network = DetectionModel("yolo26n.yaml", nc=2, verbose=False)
    weights = directory / f"yolo26n_{size[0]}x{size[1]}.pt"
    torch.save({"model": network, "train_args": {}}, weights)
    options = {
        "OpenVINO FP32": {"format": "openvino"},
        "OpenVINO INT8": {"format": "openvino", "int8": True, "data": write_calibration_dataset(directory, video)},
    }
    if torch.cuda.is_available():
        options = {"TensorRT FP16": {"format": "engine", "half": True}}
    return {name: str(YOLO(weights).export(imgsz=size, **export_options)) for name, export_options in options.items()}


def write_calibration_dataset(directory: Path, video: str) -> str:
    """Write the first frames of `video` as an INT8 calibration dataset, and return its YAML path."""
    (directory / "images").mkdir(exist_ok=True)
    capture = cv2.VideoCapture(video)
    for index in range(CALIBRATION_FRAMES):
        cv2.imwrite(str(directory / "images" / f"{index}.jpg"), capture.read()[1])
    description = {"path": str(directory), "train": "images", "val": "images", "names": ["flame", "smoke"]}
    (directory / "data.yaml").write_text(json.dumps(description))
    return str(directory / "data.yaml")


def main() -> None:
    """Run the `export` or `predict` action."""
    action, path, video, *dimensions = sys.argv[1:]
    size = list(map(int, dimensions))
    if action == "export":
        print(json.dumps(export_models(Path(path), video, size)), file=sys.__stdout__)
        return
    for result in YOLO(path, task="detect").predict(video, imgsz=size, stream=True, verbose=False):
        print(len(result.boxes), file=sys.__stdout__)


if __name__ == "__main__":
    main()
