"""The YOLO format: a text file of boxes or polygons per image, and class names in a YAML or names file."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fire_common.errors import FireError
from fire_common.io.files import read_yaml
from fire_training.datasets.directory import SPLITS, Annotations, DatasetDirectory, NamedBox, read_text

CLASS_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
MAX_COORDINATE = 1.5  # a box may extend past its image, but a larger value is in pixels

logger = logging.getLogger(__name__)


def read_yolo(directory: DatasetDirectory, class_names: Sequence[str] | None, config_path: Path | None) -> Annotations:
    """Return the YOLO annotations in `directory`.

    `class_names` overrides the data set's names. `config_path` is its YAML file, if the user chose one.
    """
    config = _read_config([config_path] if config_path else directory.find_files(".yaml", ".yml"))
    splits_by_image: dict[Path, str | None] = dict(_list_split_images(directory, config))
    if not splits_by_image:
        splits_by_image = {path: directory.infer_split(path) for path in directory.image_paths}
    text_files = {path.with_suffix(""): path for path in directory.find_files(".txt")}
    label_paths = {image_path: _find_label_file(image_path, text_files) for image_path in splits_by_image}
    missing_count = sum(path is None for path in label_paths.values())
    if missing_count == len(label_paths):
        raise FireError(f"found no YOLO, COCO or VOC labels for the {len(label_paths)} images under {directory.root}.")
    if missing_count:
        logger.warning("%d of %d images have no label file, and count as fire-free.", missing_count, len(label_paths))
    names_by_index = dict(enumerate(class_names)) if class_names else _read_class_names(directory, config)
    samples = []
    for image_path, label_path in label_paths.items():
        boxes = list(_read_boxes(label_path, names_by_index)) if label_path else []
        samples.append(directory.create_sample(image_path, splits_by_image[image_path], boxes))
    return Annotations(samples, list(names_by_index.values()))


def _read_config(yaml_paths: Sequence[Path]) -> dict[str, Any]:
    """Return the one data set description among `yaml_paths`, or an empty one."""
    configs = {}
    for path in yaml_paths:
        document = read_yaml(path)
        if isinstance(document, dict) and "names" in document:
            configs[path] = document
    first_config = next(iter(configs.values()), {})
    if any(config != first_config for config in configs.values()):
        raise FireError(f"several files describe a data set: {', '.join(map(str, configs))}. Pass the one to use.")
    return first_config


def _read_class_names(directory: DatasetDirectory, config: dict[str, Any]) -> dict[int, str]:
    names = config.get("names")
    if not names:
        names_path = next((path for path in directory.files if path.name in CLASS_NAME_FILES), None)
        names = read_text(names_path).strip().splitlines() if names_path else None
    if isinstance(names, list) and names:
        return dict(enumerate(map(str, names)))
    if isinstance(names, dict) and all(str(index).isdecimal() for index in names):
        return {int(index): str(name) for index, name in names.items()}
    raise FireError(
        f"{directory.root} does not list the names of its classes. Pass them in index order, "
        "such as --names smoke,fire for D-Fire."
    )


def _list_split_images(directory: DatasetDirectory, config: dict[str, Any]) -> Iterator[tuple[Path, str]]:
    """Yield each image of the directories and list files in `config`, with its split."""
    for key in sorted(SPLITS.keys() & config.keys()):
        split = SPLITS[key]
        entries = config[key] or []
        for entry in entries if isinstance(entries, list) else [entries]:
            path = _resolve_entry(directory, str(entry))
            if path is None:
                logger.warning("The data set lists %s as its %s split, but has no such path.", entry, key)
            elif path.is_dir():
                prefix = f"{path}{os.sep}"
                for image_path in directory.image_paths:
                    if str(image_path).startswith(prefix):
                        yield image_path, split
            else:
                for line in read_text(path).splitlines():
                    if image_name := line.strip():
                        yield directory.find_image(image_name, path, split), split


def _resolve_entry(directory: DatasetDirectory, entry: str) -> Path | None:
    """Return the longest trailing part of the path `entry` that exists in `directory`, or None.

    Roboflow writes `../train/images`, and other tools write a path of the computer that they ran on.
    """
    parts = [part for part in entry.replace("\\", "/").split("/") if part not in ("", "..")]
    candidates = (directory.root.joinpath(*parts[start:]) for start in range(len(parts)))
    return next((path for path in candidates if path.exists()), None)


def _find_label_file(image_path: Path, text_files: dict[Path, Path]) -> Path | None:
    """Return the label file of `image_path`, or None. `text_files` is keyed by path without suffix."""
    parts = image_path.with_suffix("").parts
    candidates = []
    for index in reversed(range(len(parts) - 1)):
        if parts[index].lower() in ("images", "jpegimages"):
            candidates += [Path(*parts[:index], name, *parts[index + 1 :]) for name in ("labels", "Labels")]
    candidates.append(Path(*parts))
    return next((text_files[path] for path in candidates if path in text_files), None)


def _read_boxes(path: Path, names_by_index: dict[int, str]) -> Iterator[NamedBox]:
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            try:
                yield _parse_line(line, names_by_index)
            except ValueError as error:
                raise FireError(f"{path}, line {line_number}: {error}.") from error


def _parse_line(line: str, names_by_index: dict[int, str]) -> NamedBox:
    class_index, *values = map(float, line.split())
    if class_index not in names_by_index:
        raise ValueError(f"class {class_index:g} has no name; the names are {names_by_index}")
    if len(values) == 5:  # the last is a score or a track id
        values.pop()
    if any(abs(value) > MAX_COORDINATE for value in values):
        raise ValueError("coordinates must be fractions of the image from 0 to 1, not pixels")
    name = names_by_index[int(class_index)]
    if len(values) == 4:
        x, y, width, height = values
        return name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    if len(values) < 6 or len(values) % 2:
        raise ValueError("expected a class, then `x y width height` or the x y pairs of a polygon")
    x_values, y_values = values[::2], values[1::2]
    return name, (min(x_values), min(y_values), max(x_values), max(y_values))
