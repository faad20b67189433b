import numpy as np
import pytest

from fire_training.augment.image_cache import ImageCache
from fire_training.augment.mosaic import MosaicComposer
from fire_training.datasets.dataset import open_dataset
from fire_training.datasets.sample import CLASSES, Sample
from fire_training.training.recipe import Recipe
from support.training_scenes import NO_AUGMENTATION_OVERRIDES


def compose_images(samples, sample_indices, **overrides):
    recipe = Recipe(**NO_AUGMENTATION_OVERRIDES | overrides)
    composer = MosaicComposer(samples, CLASSES, recipe, recipe.long_side_px, ImageCache(128, 1))
    return [composer.compose_image(sample_indices, (96, 96), np.random.default_rng(seed)) for seed in range(30)]


def compute_flame_masks(image):
    """Return the mask of the orange pixels of `image`, and the mask of its flame boxes."""
    flame_mask = (image.pixels[..., 2] > 200) & (image.pixels[..., 0] < 70)
    box_mask = np.zeros_like(flame_mask)
    for x1, y1, x2, y2 in image.boxes[image.class_indices == 0].round().astype(int):
        box_mask[y1 : y2 + 1, x1 : x2 + 1] = True
    return flame_mask, box_mask


@pytest.mark.parametrize("sample_indices", [[0], [0, 1, 2, 3]])
def test_boxes_are_transformed_with_the_pixels(dataset_path, sample_indices):
    overrides = {"scale": 0.5, "stretch": 0.2, "flip": 0.5, "rotate_deg": 10, "translate": 0.1, "mosaic_zoom": 1}
    images = compose_images(open_dataset(dataset_path).get_split("train"), sample_indices, **overrides)
    flame_masks, box_masks = np.array([compute_flame_masks(image) for image in images]).swapaxes(0, 1)
    assert box_masks[flame_masks].mean() > 0.97
    assert flame_masks[box_masks].mean() > 0.55  # an ellipse fills 79% of its box, and less when rotated


def test_pasted_flame_has_a_box_and_clears_the_fire_free_flag(dataset_path):
    fire_sample, *_, fire_free_sample = open_dataset(dataset_path).get_split("train")
    flame_source = Sample(fire_sample.path, fire_sample.boxes[:1], ("flame",), "train", "source")
    images = compose_images([fire_free_sample, flame_source], [0], paste_flames=1)
    assert any(len(image.boxes) for image in images)
    for image in images:
        flame_mask, box_mask = compute_flame_masks(image)
        if len(image.boxes):
            assert flame_mask[box_mask].any() and not image.fire_free_mask.any()
        else:
            assert not flame_mask.any() and image.fire_free_mask[0]


@pytest.mark.parametrize(("sample_index", "min_count", "max_count"), [(0, 0, 0), (3, 24, 30)])
def test_look_alikes_change_only_fire_free_images(dataset_path, sample_index, min_count, max_count):
    samples = open_dataset(dataset_path).get_split("train")
    pairs = zip(
        compose_images(samples, [sample_index]), compose_images(samples, [sample_index], look_alikes=1), strict=True
    )
    changed_count = sum(not np.array_equal(original.pixels, augmented.pixels) for original, augmented in pairs)
    assert min_count <= changed_count <= max_count


@pytest.mark.parametrize("setting", ["grayscale", "infrared", "blue_flames", "white_flames"])
def test_color_change_removes_the_orange_and_keeps_the_boxes(dataset_path, setting):
    samples = open_dataset(dataset_path).get_split("train")
    for changed, original in zip(
        compose_images(samples, [0], **{setting: 1}), compose_images(samples, [0]), strict=True
    ):
        assert compute_flame_masks(original)[0].any() and not compute_flame_masks(changed)[0].any()
        assert np.array_equal(changed.boxes, original.boxes)


def test_smoke_filled_tile_has_one_box_of_the_whole_image(dataset_path):
    for image in compose_images(open_dataset(dataset_path).get_split("train")[-1:], [0], fill_smoke=1):
        assert image.boxes.tolist() == [[0, 0, 96, 96]] and image.class_indices.tolist() == [CLASSES.index("smoke")]
