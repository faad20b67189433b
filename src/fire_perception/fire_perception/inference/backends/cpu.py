"""The CPU back ends."""

import contextlib
import hashlib
import io
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fire_common import telemetry
from fire_common.errors import FireError
from fire_perception.inference.backends.base import Backend
from fire_perception.inference.backends.cache import get_cache_path, read_cache_entry, write_cache_entry
from fire_perception.inference.models.model import Model, Shape

OFFLINE_CORES_PATH = Path("/sys/devices/system/cpu/offline")


class OnnxRuntimeAbortError(FireError):
    """Importing ONNX Runtime would abort this process."""


@cache
def check_onnxruntime_import() -> None:
    """Raise OnnxRuntimeAbortError if `import onnxruntime` kills a child process.

    On ARM, some releases index a per-core array by processor id, which is out of bounds while cores are offline, as in
    a Jetson's lower power modes. The abort cannot be caught in-process.
    """
    offline_cores = OFFLINE_CORES_PATH.read_text().strip() if OFFLINE_CORES_PATH.exists() else ""
    if not offline_cores:
        return
    telemetry.disable_telemetry()
    if subprocess.run([sys.executable, "-c", "import onnxruntime"], capture_output=True, timeout=120).returncode < 0:
        raise OnnxRuntimeAbortError(
            f"ONNX Runtime aborts while CPU cores {offline_cores} are offline: "
            "select a power mode with all cores online (`sudo nvpmodel -m MODE`)"
        )


def get_core_count() -> int:
    """Return the number of CPU cores available to this process."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _make_model_error(model: Model, runtime: str, error: Exception) -> FireError:
    return FireError(f"{runtime} cannot run {model.path}: {str(error).strip().splitlines()[-1]}")


class OpenVinoBackend(Backend):
    """Compiles once per input shape. `stream_count` frames can run concurrently, each on `thread_count` threads."""

    name = "openvino"
    # The Python bindings initialize on first use, and deadlock if two threads do so concurrently.
    _initialization_lock = threading.Lock()

    def __init__(self, model: Model, thread_count: int, stream_count: int) -> None:
        telemetry.disable_telemetry()
        import openvino

        self._core, self._model, self._model_digest = openvino.Core(), model, model.digest
        self._config = {
            "INFERENCE_PRECISION_HINT": "f32",  # bf16, the default on newer CPUs, rounds boxes to whole pixels
            "INFERENCE_NUM_THREADS": thread_count * stream_count,
            "NUM_STREAMS": stream_count,
            "ENABLE_CPU_PINNING": False,
        }
        if model.has_weight_only_quantization:
            self._config["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = 0
        if model.metadata.precision == "uint8":  # the fused kernels are slow on the attention layers' broadcasts
            with contextlib.suppress(RuntimeError):  # an internal property, which a release may drop
                self._core.set_property("CPU", {"SNIPPETS_MODE": "DISABLE"})
        cpu_properties = [
            self._core.get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
        ]
        self._setup_digest = hashlib.sha256(
            repr((openvino.get_version(), cpu_properties, self._config)).encode()
        ).hexdigest()[:16]
        self._compiled_models: dict[Shape, Any] = {}
        self._idle_requests: dict[Shape, list[Any]] = {}

    def run(self, tensor: np.ndarray) -> np.ndarray:
        """Return the output for `tensor`, compiling the model on the first use of its shape."""
        idle_requests = self._idle_requests.setdefault(tensor.shape, [])
        try:
            request = idle_requests.pop()
        except IndexError:
            with self._initialization_lock:
                if tensor.shape not in self._compiled_models:
                    self._compiled_models[tensor.shape] = self._compile_model(tensor.shape)
                    if self._model.fixed_input_size:  # no other shape will need the file's content
                        self._model = replace(self._model, content=b"")
                return self._run_request(self._compiled_models[tensor.shape].create_infer_request(), tensor)
        return self._run_request(request, tensor)

    def release_unused_shapes(self, shapes: Collection[Shape]) -> None:
        """Free the compiled models and infer requests of input shapes not in `shapes`."""
        for shape in self._compiled_models.keys() - set(shapes):
            del self._compiled_models[shape], self._idle_requests[shape]

    def _run_request(self, request: Any, tensor: np.ndarray) -> np.ndarray:
        request.get_input_tensor().data[:] = tensor
        request.infer(share_outputs=True)
        output = request.get_output_tensor(0).data.copy()
        self._idle_requests[tensor.shape].append(request)
        return output

    def _compile_model(self, shape: Shape) -> Any:
        path = get_cache_path("openvino", f"{self._model_digest}-{'x'.join(map(str, shape))}-{self._setup_digest}")
        try:
            if cached := read_cache_entry(path):
                return self._core.import_model(io.BytesIO(cached), "CPU", self._config)
            graph = self._core.read_model(self._model.content)
            graph.reshape(list(shape))
            compiled_model = self._core.compile_model(graph, "CPU", self._config)
        except RuntimeError as error:
            raise _make_model_error(self._model, "OpenVINO", error) from None
        compiled_model.export_model(exported := io.BytesIO())
        write_cache_entry(path, exported.getvalue())
        return compiled_model


class OnnxRuntimeBackend(Backend):
    """Runs the model with ONNX Runtime's CPU execution provider on `thread_count` threads."""

    name = "onnxruntime"

    def __init__(self, model: Model, thread_count: int) -> None:
        check_onnxruntime_import()
        telemetry.disable_telemetry()
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = thread_count, 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # leaves idle cores to the robot
        if model.has_weight_only_quantization:
            options.add_session_config_entry("session.disable_quant_qdq", "1")
        try:
            self._session = onnxruntime.InferenceSession(model.content, options, ["CPUExecutionProvider"])
        except Exception as error:  # its exceptions share no base class
            raise _make_model_error(model, "ONNX Runtime", error) from None
        self._input_name = self._session.get_inputs()[0].name

    def run(self, tensor: np.ndarray) -> np.ndarray:
        """Return the session's first output for `tensor`."""
        return self._session.run(None, {self._input_name: tensor})[0]


class NumpyBackend(Backend):
    """ONNX's reference evaluator. At tens of seconds a frame, it serves only to validate a TensorRT engine."""

    name = "numpy"

    def __init__(self, model: Model) -> None:
        from onnx.reference import ReferenceEvaluator

        self._evaluator = ReferenceEvaluator(model.content)

    def run(self, tensor: np.ndarray) -> np.ndarray:
        """Return the evaluator's first output for `tensor`."""
        outputs: Any = self._evaluator.run(None, {self._evaluator.input_names[0]: tensor})
        return np.asarray(outputs[0])


class LazyBackend(Backend):
    """Calls `create_backend` on the first `run`, so that an unused fallback never loads its library."""

    def __init__(self, name: str, create_backend: Callable[[], Backend]) -> None:
        self.name = name
        self._get_backend, self._lock = cache(create_backend), threading.Lock()

    def run(self, tensor: np.ndarray) -> np.ndarray:
        """Return the output for `tensor`, creating the back end if necessary."""
        with self._lock:
            backend = self._get_backend()
        return backend.run(tensor)
