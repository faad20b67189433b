"""Training hyperparameters, and the presets of `--recipe`."""

from typing import Literal

from pydantic import Field

from fire_training.augment.settings import AugmentationSettings


class Recipe(AugmentationSettings):
    """The settings of optimisation, sampling and augmentation."""

    optimizer: Literal["muon", "adamw", "sgd"] = Field(
        default="muon", description="Optimiser. Muon uses AdamW for small tensors."
    )
    learning_rate: float = Field(default=1e-3, gt=0, description="Peak learning rate, which decays linearly to 1%.")
    weight_decay: float = Field(default=0.05, ge=0, description="Weight decay of the convolution kernels.")
    trunk_rate: float = Field(default=1.0, gt=0, description="Factor on `learning_rate` for the trunk.")
    freeze_stem: bool = Field(default=False, description="Freeze the first layers, which makes steps faster.")
    warmup_epochs: float = Field(default=0.1, ge=0, description="Length of the warm-up; at most a tenth of the run.")
    batch: int = Field(default=16, ge=2, description="Images per step, in each process.")
    box_loss: Literal["giou", "diou", "ciou", "eiou"] = Field(default="ciou", description="IoU loss.")
    ranking_gain: float = Field(default=0.15, ge=0, description="Weight of the loss that ranks fires over look-alikes.")
    nms: Literal["hard", "soft"] = Field(default="hard", description="Non-maximum suppression of the exported model.")

    long_side_px: int = Field(default=416, ge=64, multiple_of=32, description="Input size of the exported model.")
    crop_px: int = Field(
        default=320, ge=64, multiple_of=32, description="Side of a training image; at most `long_side_px`."
    )
    max_box_area: float = Field(
        default=1.0, gt=0, le=1, description="Skip images with a box over this fraction of their area."
    )
    hold_out: float = Field(
        default=0.0, ge=0, lt=1, description="Fraction of the fire-free training scenes moved to validation."
    )
    fire_free_share: float | None = Field(
        default=0.25,
        gt=0,
        lt=1,
        description="Fraction of the drawn images that are fire-free; null keeps the data set's.",
    )
    mine_negatives: bool = Field(default=True, description="Draw a fire-free image more often the higher it scores.")
    mosaic: float = Field(default=0.6, ge=0, le=1, description="Probability that an image is a mosaic of four.")
    finish: float = Field(
        default=0.15, ge=0, le=1, description="Final fraction of the run, at full size and with fewer mosaics."
    )


_YOLOV5_RECIPE = Recipe(
    optimizer="sgd",
    learning_rate=0.01,
    weight_decay=0.0005,
    warmup_epochs=3,
    batch=8,
    ranking_gain=0,
    long_side_px=640,
    crop_px=640,
    fire_free_share=None,
    mine_negatives=False,
    mosaic=1,
    mosaic_zoom=1,
    finish=0,
    scale=0.5,
    stretch=0,
    translate=0.1,
    hue=0.015,
    saturation=0.7,
    value=0.4,
    degrade=0,
    grayscale=0,
    infrared=0,
    overexpose=0,
    blue_flames=0,
    white_flames=0,
    motion_blur=0,
    fill_smoke=0,
    look_alikes=0,
    paste_flames=0,
)

RECIPES = {
    "scratch": Recipe(learning_rate=3e-3),
    "fine-tune": Recipe(learning_rate=5e-4, trunk_rate=0.5, freeze_stem=True),
    "escfm": _YOLOV5_RECIPE.model_copy(update={"box_loss": "giou", "rotate_deg": 10.0, "max_box_area": 0.15}),
    "eiou": _YOLOV5_RECIPE.model_copy(update={"box_loss": "eiou"}),
}
