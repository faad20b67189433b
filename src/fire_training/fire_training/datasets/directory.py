"""Code common to all data set formats: the file index, split names and box validation."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from fire_common.errors import FireError
from fire_common.io.files import IMAGE_SUFFIXES
from fire_perception.inference.models.yolo import match_label
from fire_training.datasets.sample import Sample, compute_box_areas

SPLITS = {"train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}

NamedBox = tuple[str, Sequence[float]]  # the data set's class name, and x1, y1, x2, y2


def parse_split_name(path_text: str) -> str | None:
    """Return the last split named in `path_text`, such as `valid/images` or `instances_train2017`, or None."""
    words = re.findall("[a-z]+", path_text.lower())
    return next((SPLITS[word] for word in reversed(words) if word in SPLITS), None)


def read_text(path: Path) -> str:
    """Return the UTF-8 text of `path` without a byte order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise FireError(f"cannot read {path} as UTF-8 text: {error}") from error


@dataclass(frozen=True)
class Annotations:
    """The result of a format reader: the samples, and every class name that the data set uses."""

    samples: list[Sample]
    class_names: list[str]


class DatasetDirectory:
    """An index of the non-hidden files under the root of a data set."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files: list[Path] = []
        for parent, subdirectories, file_names in os.walk(root, followlinks=True):
            subdirectories[:] = sorted(name for name in subdirectories if not name.startswith((".", "__MACOSX")))
            self.files += [Path(parent, name) for name in sorted(file_names) if not name.startswith(".")]
        self.image_paths = self.find_files(*IMAGE_SUFFIXES)
        self._image_paths_by_stem = defaultdict(list)
        for image_path in self.image_paths:
            self._image_paths_by_stem[image_path.stem].append(image_path)

    def find_files(self, *suffixes: str) -> list[Path]:
        """Return the files whose lower-case suffix is in `suffixes`."""
        return [path for path in self.files if path.suffix.lower() in suffixes]

    def get_relative_name(self, path: Path) -> str:
        """Return `path` relative to the root, in POSIX form."""
        return Path(os.path.relpath(path, self.root)).as_posix()

    def infer_split(self, path: Path) -> str | None:
        """Return the split that the parent directories of `path` name, or None."""
        return parse_split_name(self.get_relative_name(path.parent))

    def find_image(self, name: str, label_path: Path, split: str | None) -> Path:
        """Return the image that the file `label_path` refers to as `name`.

        The directories in `name` are often those of another computer, so they and `split` only break ties.
        """
        stated_path = Path(name.replace("\\", "/"))
        candidates = self._image_paths_by_stem.get(stated_path.stem, [])
        tie_breakers = (
            lambda path: path.name == stated_path.name,
            lambda path: path.parts[-len(stated_path.parts) :] == stated_path.parts,
            lambda path: path.parent == label_path.parent,
            lambda path: self.infer_split(path) == split,
        )
        for predicate in tie_breakers:
            if len(candidates) > 1:
                candidates = [path for path in candidates if predicate(path)] or candidates
        if not candidates:
            raise FireError(f"{label_path} labels the image {name}, which is not under {self.root}.")
        if len(candidates) > 1:
            raise FireError(f"{label_path} labels the image {name}, which could be {candidates[0]} or {candidates[1]}.")
        return candidates[0]

    def create_sample(self, image_path: Path, split: str | None, boxes: Iterable[NamedBox]) -> Sample:
        """Return a sample with the flame and smoke `boxes` (fractions of the image), clipped and deduplicated."""
        fire_boxes = list(dict.fromkeys((label, tuple(box)) for name, box in boxes if (label := match_label(name))))
        corners = np.array([box for _, box in fire_boxes], np.float32).reshape(-1, 2, 2)
        if not np.isfinite(corners).all():
            raise FireError(f"a box of {image_path} has a coordinate that is not a finite number.")
        clipped_boxes = np.sort(corners, axis=1).clip(0, 1).reshape(-1, 4)
        visible_mask = compute_box_areas(clipped_boxes) > 0
        if fire_boxes and not visible_mask.any():
            raise FireError(f"every box of {image_path} is empty or lies outside the image. Correct its labels.")
        labels = tuple(label for (label, _), is_visible in zip(fire_boxes, visible_mask, strict=True) if is_visible)
        return Sample(image_path, clipped_boxes[visible_mask], labels, split, scene=self.get_relative_name(image_path))


def normalize_boxes(image_path: Path, stated_size: tuple[float, float], boxes: Sequence[NamedBox]) -> list[NamedBox]:
    """Convert `boxes` from pixels to fractions of the upright image at `image_path`.

    Some tools label an EXIF-rotated image as stored and others as displayed. `stated_size` tells which.
    """
    try:
        with Image.open(image_path) as image:
            stored_size = image.size
            orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    except OSError as error:
        raise FireError(f"cannot read the image {image_path}: {error}") from error
    is_transposed = orientation in (5, 6, 7, 8)
    displayed_size = stored_size[::-1] if is_transposed else stored_size
    size = stated_size if all(stated_size) else displayed_size
    normalized_boxes: list[NamedBox] = []
    for name, box in boxes:
        corners = np.reshape(box, (2, 2)) / size
        if is_transposed and size == stored_size != displayed_size:
            mirrored_axes = [orientation in (6, 7), orientation in (7, 8)]
            corners = np.where(mirrored_axes, 1 - corners[:, ::-1], corners[:, ::-1])
        normalized_boxes.append((name, corners.ravel().tolist()))
    return normalized_boxes
