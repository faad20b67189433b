"""Settings of `flame_detector`, `smoke_detector` and `fire detect`."""

from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from fire_common.settings import Settings


class DetectorSettings(Settings):
    """The model, back end, score threshold, verifier, tiling and rate limit of a detector."""

    RUNTIME_FIELDS = frozenset({"min_score"})

    model: str = Field(
        default="",
        description="An ONNX file from `fire export`, YOLOv5, v8, 11 or RT-DETR. Empty selects the shipped model.",
    )
    class_names: list[str] = Field(
        default=[], description="Class names in index order, for a YOLO file whose metadata has none."
    )
    backend: Literal["auto", "tensorrt", "openvino", "onnxruntime"] = Field(
        default="auto",
        description="`auto` selects TensorRT if a GPU is present, else OpenVINO on x86, else ONNX Runtime.",
    )
    min_score: float = Field(
        default=0.0, ge=0, le=1, description="Minimum score of a reported detection; 0 selects the model's threshold."
    )
    verify: bool = Field(
        default=True, description="Score each candidate with the verifier, which tells fire from look-alikes."
    )
    verifier_head: str = Field(
        default="",
        description="Path of a verifier head from `fire train`. Empty selects `MODEL.verifier.npz` beside `model`, "
        "or the shipped head for the shipped model. Any other model runs without the verifier.",
    )
    long_side_px: int = Field(
        default=0,
        ge=0,
        le=2048,
        multiple_of=32,
        description="Long side of the network input; 0 selects the model's default.",
    )
    threads: int = Field(
        default=0, ge=0, le=256, description="CPU threads per frame; 0 selects half the cores, at most 4."
    )
    dla_core: int = Field(
        default=-1, ge=-1, le=1, description="Index of the DLA core that TensorRT runs on; -1 selects the GPU."
    )
    tiles_per_frame: int = Field(
        default=0,
        ge=0,
        le=256,
        description="Tiles processed per frame to detect distant fires, in addition to the full frame.",
    )
    search_large_frames: bool = Field(
        default=True,
        description="If `tiles_per_frame` is 0, process one coarse tile in every fourth frame of a video "
        "of 1080p or more, to detect small fires.",
    )
    tile_px: int = Field(
        default=160,
        ge=128,
        le=4096,
        description="Side of a tile in source pixels. Larger tiles cover the image in fewer frames.",
    )
    tile_budget_ms: float = Field(
        default=25.0, ge=1, le=1000, description="Time per frame after which a live node starts no further tile."
    )
    skip_unchanged_frames: bool = Field(
        default=True,
        description="Skip the network on a video frame that differs only by noise from a recent frame without "
        "detections. At least five frames a second are still searched.",
    )
    idle_rate_hz: float = Field(
        default=0.0,
        ge=0,
        le=1000,
        description="Maximum inference rate while there are no detections, to save power; 0 disables the limit.",
    )

    @property
    def engine_key(self) -> str:
        """Detectors with the same key can share one run of the model."""
        model = str(Path(self.model).expanduser().resolve()) if self.model else ""
        return model + self.model_dump_json(exclude={"model", "min_score"})

    @field_validator("idle_rate_hz")
    @classmethod
    def _validate_idle_rate(cls, rate_hz: float) -> float:
        if 0 < rate_hz < 1:  # a lower rate would be reported as a sensor outage
            raise ValueError("it must be 0, or at least 1")
        return rate_hz
