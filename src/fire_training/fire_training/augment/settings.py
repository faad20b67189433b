"""The settings of data augmentation, which every recipe includes."""

from pydantic import Field

from fire_common.settings import Settings


class AugmentationSettings(Settings):
    """The ranges and probabilities of the random changes to a training image."""

    mosaic_zoom: float = Field(default=0.6, gt=0, description="Scale of a mosaic tile, relative to inference.")
    scale: float = Field(default=0.3, ge=0, lt=1, description="Maximum relative change of size.")
    stretch: float = Field(default=0.15, ge=0, lt=1, description="Maximum relative change of width and of height.")
    translate: float = Field(default=0.05, ge=0, le=0.5, description="Maximum extra shift, as a fraction of the tile.")
    rotate_deg: float = Field(default=0.0, ge=0, le=45, description="Maximum rotation in degrees.")
    flip: float = Field(default=0.5, ge=0, le=1, description="Probability of a horizontal flip.")
    hue: float = Field(default=0.012, ge=0, le=0.5, description="Maximum hue shift, as a fraction of 360°.")
    saturation: float = Field(default=0.4, ge=0, le=1, description="Maximum relative change of saturation.")
    value: float = Field(default=0.3, ge=0, le=1, description="Maximum relative change of brightness.")
    degrade: float = Field(default=0.25, ge=0, le=1, description="Probability of blur, noise and JPEG compression.")
    grayscale: float = Field(default=0.1, ge=0, le=1, description="Probability that a tile is converted to grey.")
    infrared: float = Field(default=0.05, ge=0, le=1, description="Probability of grey with a magenta infrared tint.")
    overexpose: float = Field(default=0.06, ge=0, le=1, description="Probability of overexposure by up to 3.5 times.")
    blue_flames: float = Field(default=0.05, ge=0, le=1, description="Probability of a hue shift by about 180°.")
    white_flames: float = Field(
        default=0.03, ge=0, le=1, description="Probability that bright warm colours become white."
    )
    motion_blur: float = Field(default=0.05, ge=0, le=1, description="Probability of horizontal motion blur.")
    fill_smoke: float = Field(
        default=0.02, ge=0, le=1, description="Probability that synthetic smoke fills a fire-free tile."
    )
    look_alikes: float = Field(
        default=0.5, ge=0, le=1, description="Probability that a fire-free image gets synthetic lights or warm colours."
    )
    paste_flames: float = Field(
        default=0.0,
        ge=0,
        le=1,
        description="Probability that a fire-free image gets a small flame. It can make bright streaks score as flame.",
    )
