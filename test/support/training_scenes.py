"""Tiny data sets that a network learns in seconds: an orange ellipse is flame, a gray rectangle is smoke."""

import cv2
import numpy as np

IMAGE_SIDE_PX = 64
SMALL_BATCH_OVERRIDES = {"long_side_px": IMAGE_SIDE_PX, "batch": 4}
# Recipe overrides that leave the choice of samples as the only source of randomness.
NO_AUGMENTATION_OVERRIDES = {
    **SMALL_BATCH_OVERRIDES,
    **dict.fromkeys(["mosaic", "finish", "scale", "stretch", "translate", "flip"], 0),
    **dict.fromkeys(["hue", "saturation", "value", "degrade", "look_alikes", "paste_flames"], 0),
    **dict.fromkeys(["grayscale", "infrared", "overexpose", "blue_flames", "white_flames", "motion_blur"], 0),
    "fill_smoke": 0,
    "mine_negatives": False,
}


def write_image(path, image):
    """Write `image` to `path`, creating its directory."""
    path.parent.mkdir(parents=True, exist_ok=True)
    assert cv2.imwrite(str(path), image)


def write_text(path, text):
    """Write `text` to `path` without newline translation, creating its directory."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def write_yolo_dataset(root, image_count=4):
    """Write a data set to `root` whose val split equals its train split, and whose last image is fire-free."""
    write_text(root / "data.yaml", "train: images/train\nval: images/val\nnames: [fire, smoke]\n")
    rng = np.random.default_rng(0)
    for index in range(image_count):
        image = rng.integers(0, 60, (IMAGE_SIDE_PX, IMAGE_SIDE_PX, 3), np.uint8)
        label_text = ""
        if index < image_count - 1:
            flame_x, smoke_x = rng.permutation([17, 46]).tolist()
            flame_y, smoke_y = rng.integers(18, 46, 2).tolist()
            cv2.ellipse(image, (flame_x, flame_y), (9, 13), 0, 0, 360, (20, 140, 255), -1)
            cv2.rectangle(image, (smoke_x - 12, smoke_y - 14), (smoke_x + 12, smoke_y + 14), (200, 200, 200), -1)
            for class_index, box in enumerate([(flame_x, flame_y, 18, 26), (smoke_x, smoke_y, 24, 28)]):
                coordinates = " ".join(str(value / IMAGE_SIDE_PX) for value in box)
                label_text += f"{class_index} {coordinates}\n"
        for split in "train", "val":
            write_image(root / "images" / split / f"{index}.png", image)
            write_text(root / "labels" / split / f"{index}.txt", label_text)
    return root
