"""Runs a TensorRT engine. Only the thread that owns the Gpu may use one."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fire_common.errors import FireError
from fire_perception.inference.backends.cuda import Gpu, PinnedBuffer
from fire_perception.inference.backends.engine_builder import get_tensorrt_logger
from fire_perception.inference.models.model import Shape


@dataclass(frozen=True)
class _ExecutionPlan:
    """The resources of one input shape. A CUDA graph captures its context's state, so shapes never share a context."""

    context: Any
    input_buffer: PinnedBuffer
    output_buffer: PinnedBuffer
    launch: Callable[[], None]


class Engine:
    """Executes a serialized TensorRT engine, with one execution plan per input shape."""

    def __init__(self, trt: Any, gpu: Gpu, serialized: bytes, dla_core: int) -> None:
        self._trt, self._gpu = trt, gpu
        self._plans: dict[Shape, _ExecutionPlan] = {}
        self._runtime = trt.Runtime(get_tensorrt_logger(trt))
        if dla_core >= 0:
            self._runtime.DLA_core = dla_core
        self._uses_dla = dla_core >= 0  # NVIDIA documents CUDA graphs and mapped memory for the GPU alone
        self._serialized = serialized
        self._engines: list[Any] = []

    def run(self, tensor: np.ndarray) -> np.ndarray:
        """Return the engine's output for `tensor`."""
        if tensor.shape not in self._plans:
            self._plans[tensor.shape] = self._create_plan(tensor.shape)
        plan = self._plans[tensor.shape]
        np.copyto(plan.input_buffer.host, tensor)
        plan.launch()
        self._gpu.synchronize_stream()
        return plan.output_buffer.host.copy()

    def close(self) -> None:
        """Destroy the contexts, then the engines, then the runtime, in the order that TensorRT requires."""
        self._plans.clear()
        self._engines.clear()
        self._runtime = None

    def _create_plan(self, shape: Shape) -> _ExecutionPlan:
        # Before TensorRT 10, contexts cannot share an optimisation profile, so each has its own copy of the engine.
        engine = self._runtime.deserialize_cuda_engine(self._serialized)
        context = engine.create_execution_context() if engine is not None else None
        if context is None:
            raise FireError("TensorRT cannot load the engine")
        self._engines.append(engine)
        tensor_names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        tensor_names.sort(key=lambda name: engine.get_tensor_mode(name) != self._trt.TensorIOMode.INPUT)
        if not context.set_input_shape(tensor_names[0], shape):
            raise FireError(f"the engine does not accept input shape {shape}")
        buffers, is_mapped = [], self._gpu.is_integrated and not self._uses_dla
        for name in tensor_names:
            dtype = self._trt.nptype(engine.get_tensor_dtype(name))
            buffers.append(self._gpu.allocate_buffer(tuple(context.get_tensor_shape(name)), dtype, mapped=is_mapped))
            if not context.set_tensor_address(name, buffers[-1].device_address):
                raise FireError(f"TensorRT rejected the buffer for tensor '{name}'")
        input_buffer, output_buffer = buffers[:2]

        def enqueue() -> None:
            self._gpu.upload_buffer(input_buffer)
            if not context.execute_async_v3(self._gpu.stream_handle):
                raise FireError("TensorRT could not start inference")
            self._gpu.download_buffer(output_buffer)

        enqueue()  # the first run after a change of shape does set-up work, which must not be captured
        self._gpu.synchronize_stream()
        if not self._uses_dla:
            with contextlib.suppress(FireError):  # some layers cannot be captured, and still run without a graph
                return _ExecutionPlan(context, input_buffer, output_buffer, self._gpu.capture_graph(enqueue))
        return _ExecutionPlan(context, input_buffer, output_buffer, enqueue)
