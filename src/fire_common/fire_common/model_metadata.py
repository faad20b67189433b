"""The metadata of a model file, stored as JSON in one ONNX metadata entry."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, model_validator

METADATA_KEY = "fire_model"
FORMAT_VERSION = 1


class ModelMetadata(BaseModel):
    """A model's classes, input size and post-processing. The field names are the keys of the stored JSON."""

    format_version: Literal[1] = 1
    name: str
    classes: list[Annotated[str, Field(pattern="^(flame|smoke)$")]] = Field(min_length=1)
    long_side: int = Field(ge=32, le=2048, multiple_of=32)
    thresholds: dict[str, Annotated[float, Field(ge=0, le=1)]]  # the lowest score reported, by class
    nms: Literal["hard", "soft"] = "hard"
    nms_iou: float = Field(default=0.5, gt=0, le=1)
    precision: Literal["fp32", "fp16", "int8", "uint8"] = "fp32"

    @model_validator(mode="after")
    def _check_thresholds(self) -> "ModelMetadata":
        if missing_classes := set(self.classes) - set(self.thresholds):
            raise ValueError(f"no threshold for {', '.join(sorted(missing_classes))}")
        return self
