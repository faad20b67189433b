"""The specification of a network, and the presets of `--network`."""

from typing import Literal

from pydantic import Field, model_validator

from fire_common.settings import Settings


class NetworkSpec(Settings):
    """A network architecture. Every field except `family` and `classes` applies only to YOLOv5n."""

    family: Literal["firenet", "yolov5n"] = Field(
        default="yolov5n", description="The shipped architecture, or the papers' baseline."
    )
    classes: tuple[Literal["flame", "smoke"], ...] = Field(default=("flame", "smoke"), description="Classes to detect.")
    escfm: Literal["none", "plus-plus", "rs"] = Field(default="none", description="Attention block before each head.")
    cbam: Literal["none", "c3", "c3-sppf", "neck-sppf"] = Field(
        default="none",
        description="CBAM after every C3 block, also after SPPF, or after the neck's C3 blocks and SPPF.",
    )
    asff: bool = Field(default=False, description="Add adaptive spatial feature fusion after the neck.")
    small_head: bool = Field(default=False, description="Add a fourth head at stride 4.")
    activation: Literal["SiLU", "ReLU", "LeakyReLU", "Hardswish", "Mish", "GELU"] = Field(
        default="SiLU", description="Activation of the convolution blocks."
    )

    @model_validator(mode="after")
    def _check_consistency(self) -> "NetworkSpec":
        if not self.classes or len(set(self.classes)) < len(self.classes):
            raise ValueError(f"classes must be [flame], [smoke] or [flame, smoke], not [{', '.join(self.classes)}].")
        if self.family == "firenet" and self.model_dump(exclude={"family", "classes"}, exclude_defaults=True):
            raise ValueError("escfm, cbam, asff, small_head and activation are settings of yolov5n, not of firenet.")
        return self


NETWORKS = {
    "firenet": NetworkSpec(family="firenet"),
    "yolov5n": NetworkSpec(),
    "escfm-flame": NetworkSpec(classes=("flame",), escfm="plus-plus"),
    "escfm-smoke": NetworkSpec(classes=("smoke",), escfm="rs"),
    "escfm-joint-plus-plus": NetworkSpec(escfm="plus-plus"),
    "escfm-joint-rs": NetworkSpec(escfm="rs"),
    "cbam1": NetworkSpec(cbam="c3"),
    "cbam2": NetworkSpec(cbam="c3-sppf"),
    "cbam3": NetworkSpec(cbam="neck-sppf"),
    "asff": NetworkSpec(asff=True),
    "small-head": NetworkSpec(small_head=True),
    "cbam3-asff-small-head": NetworkSpec(cbam="neck-sppf", asff=True, small_head=True),
}
