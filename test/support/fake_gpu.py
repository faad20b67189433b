"""A fake CUDA driver and TensorRT runtime on the CPU. It verifies our API calls, not NVIDIA's kernels."""

import ctypes
import threading
from types import SimpleNamespace

import numpy as np

from fire_perception.inference.backends.cpu import LazyBackend, OnnxRuntimeBackend
from fire_perception.inference.verification.encoder import CROP_PX, open_encoder


class FakeCudaDriver:
    """Replaces `cuda.bindings.driver`. As on a device, work is queued until the stream is synchronized."""

    def __init__(self, real_driver):
        self.is_integrated, self.can_capture, self.copy_count = False, True, 0
        self._real_driver, self._queue, self._captured = real_driver, [], None
        self.memory, self.thread_ids, self.graph_launch_count, self.is_broken = {}, set(), 0, False

    def __getattr__(self, name):
        real_attribute = getattr(self._real_driver, name)
        if not name.startswith("cu"):
            return real_attribute

        def call(*arguments):
            self.thread_ids.add(threading.get_ident())
            if self.is_broken and name == "cuGraphLaunch":
                return (self._real_driver.CUresult.CUDA_ERROR_LAUNCH_FAILED,)
            if not self.can_capture and name == "cuStreamEndCapture":
                self._captured = None
                return (self._real_driver.CUresult.CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, None)
            handler = type(self).__dict__.get(f"_{name}", lambda *_: 1)
            return self._real_driver.CUresult.CUDA_SUCCESS, handler(self, *arguments)

        return call

    def enqueue(self, work):
        """Append the callable `work` to the graph being captured, or else to the stream."""
        (self._queue if self._captured is None else self._captured).append(work)

    def _cuDeviceGetName(self, length, device):
        return b"Fake GPU\0".ljust(length)

    def _cuDeviceGetAttribute(self, attribute, device):
        assert attribute == self._real_driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_INTEGRATED
        return int(self.is_integrated)

    def _cuMemHostGetDevicePointer(self, host, flags):
        return host

    def _cuMemAlloc(self, size, flags=0):
        block = ctypes.create_string_buffer(size)
        self.memory[ctypes.addressof(block)] = block
        return ctypes.addressof(block)

    def _cuMemFree(self, address):
        del self.memory[address]

    def _cuMemcpyHtoDAsync(self, target, source, size, stream):
        assert size <= min(len(self.memory[target]), len(self.memory[source]))
        self.copy_count += 1
        self.enqueue(lambda: ctypes.memmove(target, source, size))

    _cuMemHostAlloc, _cuMemFreeHost, _cuMemcpyDtoHAsync = _cuMemAlloc, _cuMemFree, _cuMemcpyHtoDAsync

    def _cuStreamSynchronize(self, stream):
        assert self._captured is None
        while self._queue:
            self._queue.pop(0)()

    def _cuStreamBeginCapture(self, stream, mode):
        self._captured = []

    def _cuStreamEndCapture(self, stream):
        graph, self._captured = self._captured, None
        return graph

    def _cuGraphInstantiate(self, graph, flags):
        return graph

    def _cuGraphLaunch(self, graph, stream):
        self.graph_launch_count += 1
        self._queue += graph


class FakeEngine:
    """Replaces both a TensorRT engine and its execution context. `run` computes the output."""

    num_io_tensors = 2

    def __init__(self, trt, driver, run):
        self._trt, self._driver, self._run, self._shapes, self._addresses = trt, driver, run, {}, {}

    def create_execution_context(self):
        return self

    def get_tensor_name(self, index):
        return ("boxes", "images")[index]

    def get_tensor_mode(self, name):
        return self._trt.TensorIOMode.INPUT if name == "images" else self._trt.TensorIOMode.OUTPUT

    def get_tensor_dtype(self, name):
        return self._trt.uint8 if name == "images" else self._trt.float32

    def set_input_shape(self, name, shape):
        self._shapes = {name: shape, "boxes": self._run(np.zeros(shape, np.uint8)).shape}
        return True

    def get_tensor_shape(self, name):
        return self._shapes[name]

    def set_tensor_address(self, name, address):
        self._addresses[name] = address
        return True

    def execute_async_v3(self, stream):
        images, boxes = (
            np.frombuffer(self._driver.memory[self._addresses[name]], dtype).reshape(self._shapes[name])
            for name, dtype in (("images", np.uint8), ("boxes", np.float32))
        )
        self._driver.enqueue(lambda: np.copyto(boxes, self._run(images)))
        return True


def install_fake_gpu(monkeypatch, trt, bindings, model, corrupt=lambda output: output):
    """Patch `trt` and `bindings`, and return the fake driver. `corrupt` transforms each output.

    Parsing and building still use the real TensorRT.
    """
    driver, cpu_backend = FakeCudaDriver(bindings.driver), OnnxRuntimeBackend(model, 1)
    assert all(
        hasattr(trt.ICudaEngine, name) or hasattr(trt.IExecutionContext, name)
        for name in vars(FakeEngine)
        if name[0] != "_"
    )
    encoder_backend = LazyBackend("onnxruntime", lambda: OnnxRuntimeBackend(open_encoder(), 1))

    def run_engine(tensor):
        return corrupt((encoder_backend if tensor.shape[1] == CROP_PX else cpu_backend).run(tensor))

    runtime = SimpleNamespace(deserialize_cuda_engine=lambda _: FakeEngine(trt, driver, run_engine))
    monkeypatch.setattr(bindings, "driver", driver)
    monkeypatch.setattr(trt, "Runtime", lambda logger: runtime)
    return driver
