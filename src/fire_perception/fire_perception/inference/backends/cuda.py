"""The CUDA driver calls that inference needs, through cuda-python. They must all be made from one thread."""

import ctypes
import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from fire_common.errors import FireError


class NoGpuError(FireError):
    """This machine has no usable NVIDIA GPU, or lacks the libraries to reach it."""


@dataclass(frozen=True)
class PinnedBuffer:
    """Pinned host memory and its device address: the same memory if `is_mapped`, else a separate allocation."""

    host: np.ndarray
    device_address: int
    is_mapped: bool


class Gpu:
    """GPU 0's primary context, which TensorRT shares, and one stream. `close` frees every allocated resource."""

    def __init__(self) -> None:
        try:
            from cuda.bindings import driver
        except ImportError:
            raise NoGpuError("cuda-python 12.6.2 or later is not installed; see docs/jetson.md") from None
        self._driver = driver
        self._cleanup = ExitStack()
        try:
            self._call_driver("cuInit", 0)
            device = self._call_driver("cuDeviceGet", 0)
        except (RuntimeError, FireError) as error:
            raise NoGpuError(f"no NVIDIA GPU is usable: {error}") from None
        context = self._call_driver("cuDevicePrimaryCtxRetain", device)
        self._cleanup.callback(driver.cuDevicePrimaryCtxRelease, device)
        self._call_driver("cuCtxSetCurrent", context)
        self.name: str = self._call_driver("cuDeviceGetName", 128, device).split(b"\0")[0].decode()
        integrated_attribute = driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_INTEGRATED
        self.is_integrated = bool(
            self._call_driver("cuDeviceGetAttribute", integrated_attribute, device)
        )  # as on a Jetson
        self._stream = self._call_driver("cuStreamCreate", driver.CUstream_flags.CU_STREAM_NON_BLOCKING.value)
        self._cleanup.callback(driver.cuStreamDestroy, self._stream)

    @property
    def stream_handle(self) -> int:
        """The CUDA stream as an integer handle, as TensorRT requires."""
        return int(self._stream)

    def allocate_buffer(self, shape: tuple[int, ...], dtype: Any, *, mapped: bool) -> PinnedBuffer:
        """Return a buffer of `shape` and `dtype`. If `mapped`, the device accesses the host memory directly."""
        byte_count = math.prod(shape) * np.dtype(dtype).itemsize
        host_pointer = self._call_driver(
            "cuMemHostAlloc", byte_count, self._driver.CU_MEMHOSTALLOC_DEVICEMAP if mapped else 0
        )
        self._cleanup.callback(self._driver.cuMemFreeHost, host_pointer)
        if mapped:
            device_pointer = self._call_driver("cuMemHostGetDevicePointer", host_pointer, 0)
        else:
            device_pointer = self._call_driver("cuMemAlloc", byte_count)
            self._cleanup.callback(self._driver.cuMemFree, device_pointer)
        array = np.frombuffer((ctypes.c_char * byte_count).from_address(int(host_pointer)), dtype).reshape(shape)
        return PinnedBuffer(array, int(device_pointer), mapped)

    def upload_buffer(self, buffer: PinnedBuffer) -> None:
        """Enqueue a host-to-device copy of `buffer`, unless it is mapped."""
        if not buffer.is_mapped:
            host = buffer.host
            self._call_driver("cuMemcpyHtoDAsync", buffer.device_address, host.ctypes.data, host.nbytes, self._stream)

    def download_buffer(self, buffer: PinnedBuffer) -> None:
        """Enqueue a device-to-host copy of `buffer`, unless it is mapped."""
        if not buffer.is_mapped:
            host = buffer.host
            self._call_driver("cuMemcpyDtoHAsync", host.ctypes.data, buffer.device_address, host.nbytes, self._stream)

    def synchronize_stream(self) -> None:
        """Block until all work on the stream has completed."""
        self._call_driver("cuStreamSynchronize", self._stream)

    def capture_graph(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        """Capture what `enqueue` puts on the stream as a CUDA graph, and return a function that launches it."""
        mode = self._driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        self._call_driver("cuStreamBeginCapture", self._stream, mode)
        try:
            enqueue()
        finally:
            graph = self._call_driver("cuStreamEndCapture", self._stream)
        self._cleanup.callback(self._driver.cuGraphDestroy, graph)
        executable = self._call_driver("cuGraphInstantiate", graph, 0)
        self._cleanup.callback(self._driver.cuGraphExecDestroy, executable)
        return lambda: self._call_driver("cuGraphLaunch", executable, self._stream)

    def close(self) -> None:
        """Free all graphs, buffers, the stream and the context."""
        self._cleanup.close()

    def _call_driver(self, function_name: str, *arguments: Any) -> Any:
        status, *results = getattr(self._driver, function_name)(*arguments)
        if status != self._driver.CUresult.CUDA_SUCCESS:
            raise FireError(f"{function_name} failed with {status.name}")
        return results[0] if results else None
