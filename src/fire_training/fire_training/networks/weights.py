"""The weights file: one safetensors file with a header that describes how to build and run the network."""

from pathlib import Path
from typing import Literal

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from fire_common.errors import FireError
from fire_common.model_metadata import ModelMetadata
from fire_common.settings import Settings
from fire_training.networks.base import Network
from fire_training.networks.firenet import FireNet
from fire_training.networks.spec import NetworkSpec
from fire_training.networks.yolov5 import YoloV5n

SHIPPED_WEIGHTS = Path(__file__).with_name("fire.safetensors")
HEADER_KEY = "fire_weights"


class WeightsHeader(Settings):
    """The JSON metadata of a weights file."""

    format_version: Literal[1] = 1
    network: NetworkSpec
    model: ModelMetadata


def build_network(spec: NetworkSpec) -> Network:
    """Return the network that `spec` describes, with random weights."""
    return FireNet(spec) if spec.family == "firenet" else YoloV5n(spec)


def serialize_weights(network: Network, metadata: ModelMetadata) -> bytes:
    """Return the weights file of `network` and `metadata`. Kernels are stored as float16, which halves its size."""
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).contiguous().cpu()
        for name, tensor in network.state_dict().items()
    }
    return save(tensors, {HEADER_KEY: WeightsHeader(network=network.spec, model=metadata).model_dump_json()})


def load_weights(path: Path) -> tuple[Network, ModelMetadata]:
    """Return the network in the weights file `path`, in eval mode, and its metadata."""
    try:
        with safe_open(path, "pt") as file:
            header = WeightsHeader.model_validate_json((file.metadata() or {})[HEADER_KEY])
        network = build_network(header.network)
        network.load_state_dict(load_file(path))
    except FileNotFoundError as error:
        raise FireError(f"the weights file {path} does not exist.") from error
    except (OSError, SafetensorError, KeyError, ValidationError, RuntimeError) as error:
        raise FireError(f"{path} is not a weights file from this version of `fire train`: {error}") from error
    return network.eval(), header.model
