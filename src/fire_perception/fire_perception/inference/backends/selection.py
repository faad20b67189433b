"""Selects the back end and the matching shipped model."""

import platform
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from fire_common.errors import FireError
from fire_common.health import Fault, HealthState
from fire_perception.inference.backends.base import Backend
from fire_perception.inference.backends.cpu import LazyBackend, OnnxRuntimeBackend, OpenVinoBackend, get_core_count
from fire_perception.inference.backends.cuda import NoGpuError
from fire_perception.inference.backends.tensorrt_backend import TensorRtBackend
from fire_perception.inference.models.model import Model
from fire_perception.inference.models.model_file import QUANTIZED_MODEL, SHIPPED_MODEL, open_model
from fire_perception.inference.settings import DetectorSettings


def is_jetson() -> bool:
    """Return whether this machine is an NVIDIA Jetson."""
    return Path("/etc/nv_tegra_release").exists()


def get_cpu_backend_name() -> str:
    """Return "openvino" on x86-64 if it is installed, else "onnxruntime"."""
    return "openvino" if platform.machine() in ("x86_64", "AMD64") and find_spec("openvino") else "onnxruntime"


def open_backend(settings: DetectorSettings, stream_count: int = 1) -> tuple[Model, Backend]:
    """Return the model and back end for `settings`, configured to run `stream_count` frames concurrently."""
    is_gpu_expected = settings.backend == "tensorrt" or (settings.backend == "auto" and is_jetson())
    has_gpu_device = any(Path(device).exists() for device in ("/dev/nvidiactl", "/dev/dxg"))
    cpu_backend_name = _select_cpu_backend_name(settings)
    fault = None
    if is_gpu_expected or (settings.backend == "auto" and has_gpu_device):
        model = open_model(settings)
        try:
            return model, TensorRtBackend(
                model, create_fallback_backend(settings, model, stream_count), settings.dla_core
            )
        except NoGpuError as error:
            if is_gpu_expected:
                fault = Fault(
                    HealthState.DEGRADED, f"TensorRT FAILED: {error}; running on the CPU with {cpu_backend_name}"
                )
    model = open_model(settings, QUANTIZED_MODEL if cpu_backend_name == "openvino" else SHIPPED_MODEL)
    backend = create_cpu_backend(settings, model, stream_count)
    backend.fault = fault
    return model, backend


def _select_cpu_backend_name(settings: DetectorSettings) -> str:
    name = settings.backend if settings.backend in ("openvino", "onnxruntime") else get_cpu_backend_name()
    if not find_spec(name):
        raise FireError(f"the {name} back end is not installed: pip install {name}")
    return name


def create_cpu_backend(settings: DetectorSettings, model: Model, stream_count: int) -> Backend:
    """Return the CPU back end that `settings` selects for `model`, for `stream_count` concurrent inputs."""
    thread_count = settings.threads or (1 if stream_count > 1 else min(max(get_core_count() // 2, 1), 4))
    if _select_cpu_backend_name(settings) == "openvino":
        return OpenVinoBackend(model, thread_count, stream_count)
    return OnnxRuntimeBackend(model, thread_count)


def create_fallback_backend(settings: DetectorSettings, model: Model, stream_count: int) -> Backend:
    """Return a CPU back end for `model` that loads its library only if TensorRT needs it."""
    return LazyBackend(_select_cpu_backend_name(settings), partial(create_cpu_backend, settings, model, stream_count))
