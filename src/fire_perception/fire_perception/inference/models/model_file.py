"""Loads and validates an ONNX file as a Model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet
from pydantic import ValidationError

from fire_common.errors import FireError
from fire_common.io.files import read_bytes
from fire_common.model_metadata import FORMAT_VERSION, METADATA_KEY, ModelMetadata
from fire_perception.inference.models.model import Model
from fire_perception.inference.settings import DetectorSettings

MODEL_DIRECTORY = Path(__file__).parents[2] / "models"
SHIPPED_MODEL = MODEL_DIRECTORY / "fire.onnx"
QUANTIZED_MODEL = MODEL_DIRECTORY / "fire-uint8.onnx"  # the same network, for OpenVINO
_METADATA_PROPS_FIELD = 14  # its field number in ModelProto


def open_model(settings: DetectorSettings, default_path: Path = SHIPPED_MODEL) -> Model:
    """Return the model that `settings` names, or the one at `default_path`. Raise FireError if it is invalid."""
    path = Path(settings.model).expanduser() if settings.model else default_path
    content = read_bytes(path)
    properties = _read_metadata_properties(content)
    if METADATA_KEY in properties:
        model = Model(path, content, _parse_metadata(path, properties[METADATA_KEY]))
    else:
        from fire_perception.inference.models.yolo_file import load_yolo_model

        model = load_yolo_model(path, content, properties, settings.class_names)
    if settings.long_side_px:
        if model.fixed_input_size and max(model.fixed_input_size) != settings.long_side_px:
            raise FireError(
                f"{path} has the fixed input size {model.fixed_input_size}, "
                f"but long_side_px is {settings.long_side_px}: set it to 0"
            )
        model = replace(model, metadata=model.metadata.model_copy(update={"long_side": settings.long_side_px}))
    if settings.dla_core >= 0:  # a DLA runs one input shape
        model = replace(model, fixed_input_size=model.get_input_size((4, 3)))
    return model


def _parse_metadata(path: Path, text: str) -> ModelMetadata:
    try:
        return ModelMetadata.model_validate_json(text)
    except ValidationError as error:
        first_error = error.errors()[0]
        if first_error["loc"] == ("format_version",):
            raise FireError(
                f"{path} has model format {first_error['input']}, and this release reads {FORMAT_VERSION}: upgrade it"
            ) from None
        raise FireError(
            f"{path} has corrupt metadata: {'.'.join(map(str, first_error['loc']))} {first_error['msg']}"
        ) from None


def _read_metadata_properties(content: bytes) -> dict[str, str]:
    """Return ONNX's `metadata_props` from raw protobuf fields: importing `onnx` adds 0.15 s of CPU to start-up."""

    def parse_fields(message: bytes) -> list[tuple[int, Any]]:
        field_set: Any = UnknownFieldSet(Empty.FromString(message))
        return [(field.field_number, field.data) for field in field_set]

    try:
        entries = [
            dict(parse_fields(data)) for number, data in parse_fields(content) if number == _METADATA_PROPS_FIELD
        ]
        return {entry[1].decode(): entry.get(2, b"").decode() for entry in entries}
    except (DecodeError, AttributeError, KeyError, TypeError, ValueError):
        return {}
