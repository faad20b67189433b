"""The COCO format: a JSON file of images, categories and annotations for each split."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fire_common.errors import FireError
from fire_training.datasets.directory import (
    Annotations,
    DatasetDirectory,
    NamedBox,
    normalize_boxes,
    parse_split_name,
    read_text,
)
from fire_training.datasets.sample import Sample


def read_coco(directory: DatasetDirectory, json_paths: list[Path]) -> Annotations | None:
    """Return the annotations of the COCO files among `json_paths`, or None if there are none."""
    samples: list[Sample] = []
    class_names: list[str] = []
    for path in json_paths:
        try:
            document = json.loads(read_text(path))
            if isinstance(document, dict) and {"images", "annotations"} <= document.keys():
                categories = {str(category["id"]): str(category["name"]) for category in document["categories"]}
                samples += _read_samples(directory, path, document, categories)
                class_names += categories.values()
        except KeyError as error:
            raise FireError(f"{path} is not a valid COCO file: it lacks the field or id {error}.") from error
        except (TypeError, ValueError) as error:
            raise FireError(f"{path} is not a valid COCO file: {error}.") from error
    return Annotations(samples, class_names) if samples else None


def _read_samples(
    directory: DatasetDirectory, path: Path, document: dict[str, Any], categories: dict[str, str]
) -> Iterator[Sample]:
    images_by_id = {str(image["id"]): image for image in document["images"]}
    boxes_by_file_name: dict[str, list[NamedBox]] = defaultdict(list)
    for annotation in document["annotations"]:
        file_name = images_by_id[str(annotation["image_id"])]["file_name"]
        boxes_by_file_name[file_name].append((categories[str(annotation["category_id"])], _parse_box(annotation)))
    split = parse_split_name(directory.get_relative_name(path))
    for image in images_by_id.values():
        image_path = directory.find_image(image["file_name"], path, split)
        size = float(image.get("width") or 0), float(image.get("height") or 0)
        boxes = normalize_boxes(image_path, size, boxes_by_file_name[image["file_name"]])
        yield directory.create_sample(image_path, split or directory.infer_split(image_path), boxes)


def _parse_box(annotation: dict[str, Any]) -> list[float]:
    """Return x1, y1, x2, y2 of the `bbox` of `annotation`, or else of its polygons."""
    if annotation.get("bbox"):
        x, y, width, height = map(float, annotation["bbox"])
        return [x, y, x + width, y + height]
    points = np.concatenate(annotation["segmentation"]).reshape(-1, 2)
    return [*points.min(0), *points.max(0)]
