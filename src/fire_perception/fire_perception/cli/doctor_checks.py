"""The checks of `fire doctor`."""

import os
import platform
import shutil
import time
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np

from fire_common.errors import FireError
from fire_common.io.files import read_image
from fire_common.io.v4l2 import list_device_paths, query_device
from fire_common.paths import get_cache_directory, get_state_directory
from fire_perception.cli.ros_availability import ROS_PACKAGES, ROS_REMEDY, find_missing_ros_packages
from fire_perception.config.findings import FAILED, MISSING, OK, Finding
from fire_perception.inference.backends.cpu import OnnxRuntimeAbortError
from fire_perception.inference.backends.cuda import Gpu
from fire_perception.inference.backends.engine_builder import get_engine_path, import_tensorrt
from fire_perception.inference.backends.selection import get_cpu_backend_name, is_jetson
from fire_perception.inference.backends.self_test import SELF_TEST_IMAGE
from fire_perception.inference.detector import Detector
from fire_perception.inference.models.model_file import open_model
from fire_perception.inference.settings import DetectorSettings


def run_checks() -> Iterator[Finding]:
    """Run every check and yield its finding."""
    versions = f"Python {platform.python_version()}, NumPy {np.__version__}, OpenCV {cv2.__version__}"
    yield Finding(OK, "Platform", f"{'Jetson' if is_jetson() else platform.machine()}, {versions}")
    yield _check_detection()
    yield _check_tensorrt()
    yield _check_ros()
    yield _check_optional(
        "Launch files", find_spec("launch_ros"), "launch_ros", "they need a system ROS; `fire run` does not"
    )
    launcher = shutil.which("gst-launch-1.0")
    yield _check_optional(
        "GStreamer", launcher, f"{launcher}", "for CSI cameras and pipelines: apt install gstreamer1.0-tools"
    )
    yield _check_optional("Training", find_spec("torch"), "PyTorch", 'only to train: pip install ".[train]" in a clone')
    yield from check_cameras()
    yield _check_directory("State directory", get_state_directory(), "FIRE_STATE_DIR")
    yield _check_directory("Cache directory", get_cache_directory(), "FIRE_CACHE_DIR")


def _check_optional(subject: str, component: object, text: str, remedy: str) -> Finding:
    return Finding(OK, subject, text) if component else Finding(MISSING, subject, remedy)


def _check_detection() -> Finding:
    try:
        detector = Detector(DetectorSettings.from_values({"backend": get_cpu_backend_name()}))
        image = read_image(SELF_TEST_IMAGE)
        detector.detect(image)
        started_s = time.perf_counter()
        labels = {detection.label for detection in detector.detect(image)}
    except FireError as error:
        remedy = "" if isinstance(error, OnnxRuntimeAbortError) else "; install the package again"
        return Finding(FAILED, "Detection", f"{error}{remedy}")
    setup = f"{detector.model.path.name} on {detector.backend.name}"
    if labels != set(detector.model.metadata.classes):
        return Finding(FAILED, "Detection", f"{setup} misses the built-in fire; install the package again")
    elapsed_ms = 1000 * (time.perf_counter() - started_s)
    return Finding(OK, "Detection", f"{setup} finds the built-in fire in {elapsed_ms:.0f} ms")


def _check_tensorrt() -> Finding:
    try:
        trt, gpu = import_tensorrt(), Gpu()
    except FireError as error:
        return Finding(FAILED if is_jetson() else MISSING, "TensorRT", f"the CPU will be used: {error}")
    gpu.close()
    is_cached = get_engine_path(trt, open_model(DetectorSettings()), gpu.name, -1).exists()
    engine_status = "its engine is cached" if is_cached else "run `fire build-engine` once"
    return Finding(OK, "TensorRT", f"{trt.__version__} on {gpu.name}; {engine_status}")


def _check_ros() -> Finding:
    if missing_packages := find_missing_ros_packages():
        return Finding(MISSING, "ROS 2", f"no {', '.join(missing_packages)}: {ROS_REMEDY}")
    try:
        for module in ("rclpy", "fire_msgs.msg"):
            import_module(module)
    except ImportError as error:
        return Finding(MISSING, "ROS 2", f"it does not load ({str(error).splitlines()[0]}): source its setup.bash")
    return Finding(OK, "ROS 2", ", ".join(ROS_PACKAGES))


def check_cameras(device_directory: Path = Path("/dev")) -> list[Finding]:
    """List each V4L2 capture device under its most stable path."""
    findings = []
    for path in list_device_paths(device_directory):
        try:
            if (device := query_device(path)).can_capture:
                findings.append(Finding(OK, "Camera", f"{path} ({device.card_name})"))
        except PermissionError:
            findings.append(Finding(MISSING, "Camera", f"no access to {path}: sudo usermod -aG video $USER"))
        except OSError as error:
            findings.append(Finding(MISSING, "Camera", f"{path}: {error.strerror}"))
    return findings or [Finding(MISSING, "Camera", "no V4L2 capture device; topics, URLs and files still work")]


def _check_directory(subject: str, directory: Path, environment_variable: str) -> Finding:
    existing_ancestor = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not existing_ancestor.is_dir() or not os.access(existing_ancestor, os.W_OK):
        return Finding(
            MISSING, subject, f"{directory} cannot be written: set {environment_variable} to a writable directory"
        )
    return Finding(OK, subject, f"{directory}, {shutil.disk_usage(existing_ancestor).free / 1e9:.0f} GB free")
