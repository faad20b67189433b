"""The Pascal VOC format: an XML file per image, with splits in directory names or in `ImageSets/Main`."""

import logging
from pathlib import Path
from xml.etree import ElementTree

from fire_common.errors import FireError
from fire_training.datasets.directory import SPLITS, Annotations, DatasetDirectory, NamedBox, normalize_boxes, read_text

logger = logging.getLogger(__name__)


def read_voc(directory: DatasetDirectory) -> Annotations | None:
    """Return the annotations of the VOC files in `directory`, or None if there are none."""
    splits_by_stem = {
        line.strip(): SPLITS[path.stem]
        for path in directory.find_files(".txt")
        if path.parent.name in ("Main", "ImageSets") and path.stem in SPLITS
        for line in read_text(path).splitlines()
    }
    boxes_by_image = _read_xml_files(directory)
    if not boxes_by_image:
        return None
    image_paths = [path for path in directory.image_paths if not path.parent.name.startswith("Segmentation")]
    missing_count = len(image_paths) - len(boxes_by_image)
    if missing_count > 0:
        logger.warning("%d of %d images have no XML file, and count as fire-free.", missing_count, len(image_paths))
    samples = []
    for path in image_paths:
        split = splits_by_stem.get(path.stem) or directory.infer_split(path)
        samples.append(directory.create_sample(path, split, boxes_by_image.get(path, [])))
    return Annotations(samples, sorted({name for boxes in boxes_by_image.values() for name, _ in boxes}))


def _read_xml_files(directory: DatasetDirectory) -> dict[Path, list[NamedBox]]:
    boxes_by_image = {}
    for path in directory.find_files(".xml"):
        try:
            root = ElementTree.parse(path).getroot()
            if root.tag == "annotation":
                # Users rename an image and its XML file together, which leaves the `filename` element stale.
                image_path = directory.find_image(path.name, path, directory.infer_split(path))
                size = float(root.findtext("size/width") or 0), float(root.findtext("size/height") or 0)
                boxes = [_parse_object(element) for element in root.findall("object")]
                boxes_by_image[image_path] = normalize_boxes(image_path, size, boxes)
        except (ElementTree.ParseError, ValueError) as error:
            raise FireError(f"{path} is not a valid Pascal VOC file: {error}.") from error
    return boxes_by_image


def _parse_object(element: ElementTree.Element) -> NamedBox:
    name = element.findtext("name", "")
    coordinates = [element.findtext(f"bndbox/{tag}", "") for tag in ("xmin", "ymin", "xmax", "ymax")]
    if not name or not all(coordinates):
        raise ValueError("an object lacks its name or a corner of its bndbox")
    return name, [float(coordinate) for coordinate in coordinates]
