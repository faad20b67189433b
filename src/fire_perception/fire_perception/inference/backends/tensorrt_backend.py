"""The Jetson back end. It falls back to the CPU while the engine is being built and after the engine fails."""

import contextlib
import hashlib
import io
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from fire_common.errors import FireError
from fire_common.health import Fault, HealthState
from fire_perception.inference.backends.base import Backend
from fire_perception.inference.backends.cache import get_cache_path, read_cache_entry, write_cache_entry
from fire_perception.inference.backends.cpu import NumpyBackend, OnnxRuntimeAbortError
from fire_perception.inference.backends.cuda import Gpu
from fire_perception.inference.backends.engine import Engine
from fire_perception.inference.backends.engine_builder import build_engine, get_engine_path, import_tensorrt
from fire_perception.inference.backends.self_test import SelfTest, run_self_test
from fire_perception.inference.models.model import Model

_CACHED_ENGINE_TIMEOUT_S = 20.0


class TensorRtBackend(Backend):
    """Runs TensorRT on a dedicated CUDA thread. The constructor raises NoGpuError if there is no GPU."""

    def __init__(
        self, model: Model, fallback: Backend, dla_core: int = -1, self_test: SelfTest = run_self_test
    ) -> None:
        self._run_self_test = self_test
        self._model, self._fallback, self._dla_core = model, fallback, dla_core
        self._engine: Engine | None = None
        self._cache_checked = threading.Event()
        self._cuda_thread = ThreadPoolExecutor(1, thread_name_prefix="cuda")
        try:
            self._trt: Any = import_tensorrt()
            self._gpu = self._cuda_thread.submit(Gpu).result()
        except FireError:
            self._cuda_thread.shutdown()
            raise
        self.engine_path: Path = get_engine_path(self._trt, model, self._gpu.name, dla_core)
        self._use_fallback("the TensorRT engine is being prepared, which takes minutes the first time")
        self._preparation = self._cuda_thread.submit(self._prepare_engine)

    def wait_until_prepared(self) -> None:
        """Block until the engine has been loaded or built, or has failed."""
        self._preparation.result()

    def run(self, tensor: np.ndarray) -> np.ndarray:
        """Return the output for `tensor` from the engine, or from the fallback if the engine is unavailable."""
        # A cached engine loads in seconds, and waiting for it avoids loading the CPU runtime.
        if not self._cache_checked.wait(_CACHED_ENGINE_TIMEOUT_S):
            self._cache_checked.set()
        if engine := self._engine:
            try:
                return self._cuda_thread.submit(engine.run, tensor).result()
            except Exception as error:  # after any GPU error, the fallback processes this frame
                self._handle_failure(error)
                self._cuda_thread.submit(engine.close)
        try:
            return self._fallback.run(tensor)
        except (
            OnnxRuntimeAbortError
        ):  # no CPU fallback: the node publishes nothing, and is reported blind, until the engine is built
            self.wait_until_prepared()
            if not self._engine:
                raise
        return self.run(tensor)

    def close(self) -> None:
        """Release the engine and the GPU. A build cannot be interrupted, so this does not wait for one."""
        self._cuda_thread.submit(self._release_resources)
        self._cuda_thread.shutdown(wait=self._preparation.done())

    def _prepare_engine(self) -> None:
        try:
            if cached := read_cache_entry(self.engine_path):
                with contextlib.suppress(FireError):  # for example, after a driver upgrade
                    self._validate_and_activate(cached)
            self._cache_checked.set()
            if not self._engine:
                serialized = build_engine(self._trt, self._model, self._dla_core)
                self._validate_and_activate(serialized)
                write_cache_entry(self.engine_path, serialized)
        except Exception as error:
            self._handle_failure(error)
            self._cache_checked.set()

    def _validate_and_activate(self, serialized: bytes) -> None:
        engine = Engine(self._trt, self._gpu, serialized, self._dla_core)
        try:
            self._run_self_test(self._model, engine.run, self._get_reference_output)
        except Exception:
            engine.close()
            raise
        self._engine, self.name, self.fault = engine, "tensorrt", None

    def _get_reference_output(self, tensor: np.ndarray) -> np.ndarray:
        """Return the CPU's output for the self-test input, which is cached on disk."""
        path = get_cache_path("self-test", f"{self._model.digest}-{hashlib.sha256(tensor.tobytes()).hexdigest()[:16]}")
        if cached := read_cache_entry(path):
            return np.asarray(np.load(io.BytesIO(cached)))
        try:
            output = self._fallback.run(tensor)
        except OnnxRuntimeAbortError:
            output = NumpyBackend(self._model).run(tensor)
        np.save(serialized := io.BytesIO(), output)
        write_cache_entry(path, serialized.getvalue())
        return output

    def _handle_failure(self, error: Exception) -> None:
        self._use_fallback(f"TensorRT FAILED: {error}")

    def _use_fallback(self, cause: str) -> None:
        self._engine, self.name = None, self._fallback.name
        self.fault = Fault(HealthState.DEGRADED, f"{cause}; running on the CPU with {self.name}")

    def _release_resources(self) -> None:
        if self._engine:
            self._engine.close()
        self._engine = None
        self._gpu.close()
