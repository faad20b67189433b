"""The optional `manifest.csv`: each image's labelled classes, scene, sampling weight and split."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from fire_common.errors import FireError
from fire_common.io.csv_file import read_rows
from fire_perception.inference.models.yolo import match_label
from fire_training.datasets.directory import SPLITS, DatasetDirectory
from fire_training.datasets.sample import Sample

_COLUMN_PATTERNS = {
    **{name: re.compile(name) for name in ("file", "scene", "weight", "split")},
    "labelled": re.compile(r"labell?ed"),
}
_MAX_FILE_SIZE_MIB = 256


def apply_manifest(directory: DatasetDirectory, samples: list[Sample]) -> list[Sample]:
    """Return `samples` with the fields that the manifest in `directory` overrides, if there is one."""
    path = directory.root / "manifest.csv"
    if not path.is_file():
        return samples
    overrides: dict[Path, dict[str, Any]] = {}
    for location, cells in read_rows(path, _COLUMN_PATTERNS, ["file"], _MAX_FILE_SIZE_MIB):
        row = {column: cell.strip() for column, cell in cells.items()}
        try:
            fields = _parse_row(row)
        except ValueError as error:
            raise FireError(f"{path}, {location}: {error}.") from error
        overrides[directory.find_image(row["file"], path, fields.get("split"))] = fields
    return [replace(sample, **overrides.get(sample.path, {})) for sample in samples]


def _parse_row(row: dict[str, str]) -> dict[str, Any]:
    """Return the `Sample` fields that `row` sets."""
    fields: dict[str, Any] = {}
    if class_list := row.get("labelled"):
        fields["labeled_classes"] = tuple(match_label(word) for word in re.findall(r"\w+", class_list))
        if None in fields["labeled_classes"]:
            raise ValueError(f"`labelled` must list flame, smoke or both, not {class_list!r}")
    if split := row.get("split"):
        if split.lower() not in SPLITS:
            raise ValueError(f"`split` must be train, val or test, not {split!r}")
        fields["split"] = SPLITS[split.lower()]
    if weight := row.get("weight"):
        fields["weight"] = float(weight.replace(",", "."))
        if not 0 < fields["weight"] < math.inf:
            raise ValueError(f"`weight` must be a positive number, not {weight}")
    if scene := row.get("scene"):
        fields["scene"] = scene
    return fields
