"""Composition of a training image from one sample, or from four as a mosaic."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from fire_training.augment.conditions import apply_viewing_condition, fill_with_smoke
from fire_training.augment.image_cache import ImageCache
from fire_training.augment.look_alikes import add_look_alikes
from fire_training.augment.paste import paste_flame
from fire_training.augment.photometric import degrade_image, jitter_hsv
from fire_training.augment.settings import AugmentationSettings
from fire_training.datasets.sample import Sample, compute_box_areas

PADDING_COLOR = (114, 114, 114)
MIN_VISIBLE_FRACTION = 0.15
MIN_BOX_SIDE_PX = 2
PASTE_ATTEMPTS = 3


@dataclass(frozen=True)
class TrainingImage:
    """An augmented image with its targets. Tiles are in row-major order."""

    pixels: np.ndarray
    boxes: np.ndarray
    class_indices: np.ndarray
    seam: tuple[int, int]  # x, y where the tiles meet; the bottom right corner if there is one tile
    labeled_mask: np.ndarray  # (4, classes): whether the tile's sample labels the class
    fire_free_mask: np.ndarray  # (4,)


class MosaicComposer:
    """Builds training images from `samples`, at the scale that a model with input size `long_side_px` receives."""

    def __init__(
        self,
        samples: Sequence[Sample],
        classes: Sequence[str],
        settings: AugmentationSettings,
        long_side_px: int,
        cache: ImageCache,
    ) -> None:
        self._samples = samples
        self._classes = classes
        self._settings = settings
        self._long_side_px = long_side_px
        self._cache = cache
        self._flame_sources = [sample for sample in samples if sample.labels == ("flame",) and "flame" in classes]

    def compose_image(
        self, sample_indices: Sequence[int], size: tuple[int, int], rng: np.random.Generator
    ) -> TrainingImage:
        """Return an image of `size` (width, height) made of the one or four samples at `sample_indices`."""
        settings = self._settings
        width, height = size
        if len(sample_indices) > 1:
            x, y = (rng.uniform(0.3, 0.7, 2) * size).astype(int).tolist()
            zoom = settings.mosaic_zoom
        else:
            x, y = size
            zoom = 1
        regions = (0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)
        pixels = np.empty((height, width, 3), np.uint8)
        labeled_mask = np.zeros((4, len(self._classes)), bool)
        fire_free_mask = np.zeros(4, bool)
        boxes, class_indices = [], []
        for tile_index, sample_index in enumerate(sample_indices):
            sample = self._samples[sample_index]
            x1, y1, x2, y2 = regions[tile_index]
            tile, tile_boxes = self._render_tile(sample, (x2 - x1, y2 - y1), zoom, rng)
            pixels[y1:y2, x1:x2] = apply_viewing_condition(tile, settings, rng)
            labeled_mask[tile_index] = [label in sample.labeled_classes for label in self._classes]
            fire_free_mask[tile_index] = sample.fire_free and not tile_boxes
            for label, box in tile_boxes:
                boxes.append(np.add(box, (x1, y1, x1, y1)))
                class_indices.append(self._classes.index(label))
        pixels = jitter_hsv(pixels, settings.hue, settings.saturation, settings.value, rng)
        if rng.random() < settings.degrade:
            pixels = degrade_image(pixels, rng)
        box_array = np.array(boxes, np.float32).reshape(-1, 4)
        return TrainingImage(pixels, box_array, np.array(class_indices, np.int64), (x, y), labeled_mask, fire_free_mask)

    def _render_tile(
        self, sample: Sample, size: tuple[int, int], zoom: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, list[tuple[str, np.ndarray]]]:
        """Return a randomly warped tile of `sample`, and the label and pixel box of each object visible in it."""
        image = self._cache.get_image(sample.path)
        source_size = np.array(image.shape[1::-1])
        corners = sample.boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2) * source_size
        linear_map, translation = self._sample_affine_transform(source_size, corners, np.array(size), zoom, rng)
        # Box coordinates have their origin at a pixel's corner, OpenCV's at its centre.
        matrix = np.column_stack([linear_map, translation + linear_map @ (0.5, 0.5) - 0.5])
        tile = cv2.warpAffine(image, matrix, size, borderValue=PADDING_COLOR)

        if sample.fire_free:
            if "smoke" in self._classes and rng.random() < self._settings.fill_smoke:
                return fill_with_smoke(tile, rng), [("smoke", np.array([0, 0, *size], float))]
            if rng.random() < self._settings.look_alikes:
                add_look_alikes(tile, rng)
            if self._flame_sources and rng.random() < self._settings.paste_flames:
                return tile, self._paste_random_flame(tile, rng)
            return tile, []

        warped_corners = corners @ linear_map.T + translation
        warped_boxes = np.hstack([warped_corners.min(1), warped_corners.max(1)])
        clipped_boxes = warped_boxes.clip(0, size * 2)
        visible_mask = (clipped_boxes[:, 2:] - clipped_boxes[:, :2]).min(1) > MIN_BOX_SIDE_PX
        visible_mask &= compute_box_areas(clipped_boxes) > MIN_VISIBLE_FRACTION * compute_box_areas(warped_boxes)
        return tile, [
            (label, box)
            for label, box, is_visible in zip(sample.labels, clipped_boxes, visible_mask, strict=True)
            if is_visible and label in self._classes
        ]

    def _paste_random_flame(self, tile: np.ndarray, rng: np.random.Generator) -> list[tuple[str, np.ndarray]]:
        """Paste at most one flame into `tile`, and return its label and box."""
        for index in rng.integers(len(self._flame_sources), size=PASTE_ATTEMPTS):
            source = self._flame_sources[index]
            box = paste_flame(tile, self._cache.get_image(source.path), source.boxes[0], rng)
            if box is not None:
                return [("flame", box)]
        return []

    def _sample_affine_transform(
        self, source_size: np.ndarray, corners: np.ndarray, size: np.ndarray, zoom: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the linear map and translation of a random warp to the tile, which usually keeps a box in view."""
        settings = self._settings
        scale = zoom * self._long_side_px / source_size.max() * (1 + rng.uniform(-settings.scale, settings.scale))
        axis_scales = scale * (1 + rng.uniform(-settings.stretch, settings.stretch, 2))
        margin = size - source_size * axis_scales
        if rng.random() < settings.flip:
            axis_scales[0] *= -1
        angle_deg = rng.uniform(-settings.rotate_deg, settings.rotate_deg)
        linear_map = cv2.getRotationMatrix2D((0, 0), angle_deg, 1)[:, :2] * axis_scales
        offset = margin * rng.uniform(-0.5, 0.5, 2)
        if len(corners):
            box_center = linear_map @ (corners[rng.integers(len(corners))].mean(0) - source_size / 2)
            offset = (size * rng.uniform(-0.3, 0.3, 2) - box_center).clip(-np.abs(margin) / 2, np.abs(margin) / 2)
        offset += size * rng.uniform(-settings.translate, settings.translate, 2)
        return linear_map, size / 2 + offset - linear_map @ (source_size / 2)
