"""Format detection, and the splits of a data set."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fire_common.errors import FireError
from fire_perception.inference.models.yolo import match_label
from fire_training.datasets.coco import read_coco
from fire_training.datasets.directory import SPLITS, Annotations, DatasetDirectory
from fire_training.datasets.manifest import apply_manifest
from fire_training.datasets.sample import CLASSES, Sample, is_scene_selected
from fire_training.datasets.voc import read_voc
from fire_training.datasets.yolo import read_yolo

VAL_FRACTION = 0.1  # of the scenes, if the data set has no val split

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dataset:
    """The samples of all splits, and the fire classes that they label."""

    root: Path
    classes: tuple[str, ...]
    samples: list[Sample]

    def get_split(self, name: str | None = None) -> list[Sample]:
        """Return the samples of the split `name`, which may be `all`. The default is val, else test, else all.

        `val` always gives the samples that training validates on.
        """
        available_splits = {sample.split for sample in self.samples if sample.split}
        if name:
            requested_split = SPLITS.get(name, name)
        else:
            requested_split = next((split for split in ("val", "test") if split in available_splits), "all")
        if requested_split == "all":
            if not name:
                logger.warning(
                    "%s has no val split, so all images are scored. After training on it, pass --split val.", self.root
                )
            return list(self.samples)
        if requested_split in available_splits:
            return [sample for sample in self.samples if sample.split == requested_split]
        if requested_split == "val":
            return self.split_train_val()[1]
        choices = ", ".join([*sorted(available_splits), "all"])
        raise FireError(f"{self.root} has no {name} split. Choose from: {choices}.")

    def get_training_samples(self) -> list[Sample]:
        """Return the samples of the train split and those without a split."""
        return [sample for sample in self.samples if sample.split in ("train", None)]

    def split_train_val(self) -> tuple[list[Sample], list[Sample]]:
        """Return the train and val samples. Without a val split, `VAL_FRACTION` of the training scenes form it."""
        train_samples = self.get_training_samples()
        val_samples = [sample for sample in self.samples if sample.split == "val"]
        if not val_samples:
            val_samples = [sample for sample in train_samples if is_scene_selected(sample.scene, VAL_FRACTION)]
            train_samples = [sample for sample in train_samples if not is_scene_selected(sample.scene, VAL_FRACTION)]
            logger.warning("%s has no val split, so %d training images are held out.", self.root, len(val_samples))
        if not train_samples or not val_samples:
            raise FireError(
                f"{self.root} has {len(train_samples)} train and {len(val_samples)} val images; both are needed."
            )
        return train_samples, val_samples


def open_dataset(path: Path, class_names: Sequence[str] | None = None) -> Dataset:
    """Read the data set at `path`: a directory, or its YAML or COCO file.

    `class_names` replaces the class names of a YOLO data set, in index order.
    """
    directory = _index_directory(path)
    path = path.absolute()
    annotations = _read_annotations(directory, path, class_names)
    classes = tuple(label for label in CLASSES if label in map(match_label, annotations.class_names))
    if not classes:
        raise FireError(f"no class of {path} is named fire, flame or smoke. Its names are {annotations.class_names}.")
    if ignored_names := sorted({name for name in annotations.class_names if not match_label(name)}):
        logger.warning("Ignoring the classes that are neither flame nor smoke: %s.", ", ".join(ignored_names))
    unlisted_paths = set(directory.image_paths) - {sample.path for sample in annotations.samples}
    if path.is_dir() and unlisted_paths:
        logger.warning("Ignoring %d image(s) that no split or label file of %s lists.", len(unlisted_paths), path)
    samples = [
        replace(sample, labeled_classes=tuple(label for label in classes if label in sample.labeled_classes))
        for sample in apply_manifest(directory, annotations.samples)
    ]
    return Dataset(directory.root, classes, samples)


def _index_directory(path: Path) -> DatasetDirectory:
    if not path.exists():
        raise FireError(f"the data set {path} does not exist.")
    root = path.absolute()
    if path.is_file():
        if path.suffix.lower() not in (".yaml", ".yml", ".json"):
            raise FireError(f"{path} is not a data set. Pass its directory, its YAML file or a COCO JSON file.")
        root = root.parent
        if root.name.lower() == "annotations":
            root = root.parent
    directory = DatasetDirectory(root)
    if not directory.image_paths:
        raise FireError(f"found no images under {root}.")
    return directory


def _read_annotations(directory: DatasetDirectory, path: Path, class_names: Sequence[str] | None) -> Annotations:
    if path.is_file() and path.suffix.lower() == ".json":
        if annotations := read_coco(directory, [path]):
            return annotations
        raise FireError(f"{path} is not a COCO file: it needs `images`, `annotations` and `categories`.")
    if class_names or path.is_file():
        return read_yolo(directory, class_names, path if path.is_file() else None)
    return (
        read_coco(directory, directory.find_files(".json")) or read_voc(directory) or read_yolo(directory, None, None)
    )
