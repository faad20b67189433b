"""Builds a TensorRT engine from ONNX, with the 8.6, 10 and 11 APIs and TensorRT-RTX."""

import importlib
from functools import cache
from pathlib import Path
from typing import Any

from fire_common.errors import FireError
from fire_perception.inference.backends.cache import get_cache_path
from fire_perception.inference.backends.cuda import NoGpuError
from fire_perception.inference.models.model import Model

_WORKSPACE_BYTES = 1 << 30  # a Jetson's GPU shares the robot's memory


def import_tensorrt() -> Any:
    """Return the `tensorrt` module (JetPack), else `tensorrt_rtx` (desktop GPUs). Raise NoGpuError without either."""
    import_errors = []
    for name in ("tensorrt", "tensorrt_rtx"):
        try:
            return importlib.import_module(name)
        except ImportError as error:
            import_errors.append(str(error))
    raise NoGpuError(f"TensorRT is not installed ({import_errors[0]}); see docs/jetson.md")


@cache
def get_tensorrt_logger(trt: Any) -> Any:
    """Return the process-wide logger. TensorRT retains the first logger that it receives."""
    return trt.Logger(trt.Logger.ERROR)


def get_engine_path(trt: Any, model: Model, gpu_name: str, dla_core: int) -> Path:
    """Return the engine's cache path, which is specific to the model, input range, TensorRT version and device."""
    device = gpu_name if dla_core < 0 else f"{gpu_name}-dla{dla_core}"
    key = f"{model.digest}-{model.metadata.long_side}-{trt.__name__}-{trt.__version__}-{device}"
    return get_cache_path("engines", key)


def build_engine(trt: Any, model: Model, dla_core: int = -1) -> bytes:
    """Return a serialized engine for `model`, built for `dla_core`, or for the GPU if that is -1."""
    logger = get_tensorrt_logger(trt)
    builder = trt.Builder(logger)
    needs_explicit_batch = trt.__name__ == "tensorrt" and trt.__version__.startswith("8.")
    flags = 1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH) if needs_explicit_batch else 0
    network = builder.create_network(flags)
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(model.content):
        raise FireError(f"TensorRT cannot parse {model.path}: {parser.get_error(0).desc()}")

    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    # TensorRT 11 removed these flags and takes the precision from the ONNX file.
    for flag in ("FP16", "INT8") if model.metadata.precision == "int8" else ("FP16",):
        if hasattr(trt.BuilderFlag, flag):
            config.set_flag(getattr(trt.BuilderFlag, flag))
    if dla_core >= 0:
        if dla_core >= builder.num_DLA_cores:
            raise FireError(f"dla_core is {dla_core}, but TensorRT offers {builder.num_DLA_cores} DLA cores here")
        config.default_device_type, config.DLA_core = trt.DeviceType.DLA, dla_core
        config.set_flag(trt.BuilderFlag.GPU_FALLBACK)

    network_input = network.get_input(0)
    if model.fixed_input_size:
        network_input.shape = model.get_input_shape(model.fixed_input_size)
    else:
        long_side = model.metadata.long_side
        wide_size, square_size = model.get_input_size((16, 9)), (long_side, long_side)
        profile = builder.create_optimization_profile()
        profile.set_shape(network_input.name, *map(model.get_input_shape, (wide_size, wide_size, square_size)))
        config.add_optimization_profile(profile)

    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise FireError(f"TensorRT could not build an engine from {model.path}; see TensorRT's log for the cause")
    return bytes(engine)
