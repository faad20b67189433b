"""Disables the usage reporting of the inference libraries."""

import os
import sys


def disable_telemetry() -> None:
    """Disable the telemetry of OpenVINO, NNCF and ONNX Runtime. Call it before importing them."""
    # OpenVINO and NNCF use their own silent stubs when this import fails.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    os.environ["NNCF_CI"] = "1"
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
