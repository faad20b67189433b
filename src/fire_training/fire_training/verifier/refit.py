"""Encodes a detector's candidates in labelled images, and writes a head that is refitted on them."""

import io
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fire_common import boxes
from fire_common.errors import FireError
from fire_common.io.files import read_bytes, read_image, write_atomically
from fire_common.progress import show_progress
from fire_perception.inference.detector import Detector
from fire_perception.inference.models.model_file import SHIPPED_MODEL
from fire_perception.inference.settings import DetectorSettings
from fire_perception.inference.verification import head as head_file
from fire_perception.inference.verification.verifier import MIN_CANDIDATE_SCORE, group_candidates
from fire_training.datasets.sample import CLASSES, Sample, filter_readable
from fire_training.outputs import check_empty_directory
from fire_training.verifier.regression import ARRAY_NAMES, compute_logits, refit_head

MAX_IMAGES = 1000  # with boxes, and as many without
_MAX_CROPS_PER_IMAGE = 4
_MIN_OVERLAP_FRACTION = 0.5  # of the smaller of a candidate and a labelled box

logger = logging.getLogger(__name__)


def adapt_verifier(samples: Sequence[Sample], model: str, output_directory: Path) -> Path:
    """Write a copy of `model` and a head refitted on `samples` to `output_directory`, and return the copy's path."""
    check_empty_directory(output_directory)
    model_path = output_directory / "model.onnx"
    if not refit_verifier(samples, model, model_path):
        raise FireError(f"the detector finds no candidate in the {len(samples)} training images, so nothing is fitted.")
    write_atomically(model_path, read_bytes(Path(model).expanduser() if model else SHIPPED_MODEL))
    return model_path


def copy_verifier_head(weights_path: Path | None, model_path: Path) -> None:
    """Give the model at `model_path` the head of the run of `weights_path`, or the shipped head if that is None."""
    source_path = weights_path.with_name("model.verifier.npz") if weights_path else head_file.SHIPPED_HEAD
    target_path = head_file.get_sibling_head_path(model_path)
    if source_path.exists():
        write_atomically(target_path, read_bytes(source_path))
    else:  # the head of an overwritten model does not fit the new one
        target_path.unlink(missing_ok=True)


def refit_verifier(samples: Sequence[Sample], model: str, output_model_path: Path) -> bool:
    """Refit the head of `model`, or else the shipped head, on `samples`, and write it beside `output_model_path`.

    Return False, and write nothing, if the detector finds no candidate.
    """
    own_head_path = head_file.find_head_path(DetectorSettings(model=model), Path(model).expanduser())
    initial_path = own_head_path or head_file.SHIPPED_HEAD
    heads = head_file.read_head_arrays(initial_path, ARRAY_NAMES)
    detector = Detector(DetectorSettings(model=model, verifier_head=str(initial_path), search_large_frames=False))
    try:
        rows = _encode_candidates(detector, _limit_samples(samples))
    finally:
        detector.close()
    if not any(rows.values()):
        return False
    for label in filter(rows.get, CLASSES):
        table = np.array(rows[label])
        inputs, is_positive = table[:, :-1], table[:, -1] > 0
        previous, heads[label] = heads[label], refit_head(heads[label], inputs, is_positive)
        previous_decisions, new_decisions = (
            compute_logits(head, inputs) > head_file.DECISION_LOGIT for head in (previous, heads[label])
        )
        for name, mask in (("false", ~is_positive), ("true", is_positive)):
            if mask.any():
                counts = new_decisions[mask].sum(), mask.sum(), name, label, previous_decisions[mask].sum()
                logger.info("The verifier accepts %d of %d %s %s candidates; before, %d.", *counts)
    arrays = {f"{label}_{name}": array for label, head in heads.items() for name, array in head.items()}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, format_version=head_file.HEAD_FORMAT_VERSION, **arrays)  # type: ignore[arg-type]
    write_atomically(head_file.get_sibling_head_path(output_model_path), buffer.getvalue())
    return True


def _limit_samples(samples: Sequence[Sample]) -> list[Sample]:
    """Return at most MAX_IMAGES evenly spaced readable samples with boxes, and as many without."""
    selected = []
    for is_fire_free in (False, True):
        subset = [sample for sample in samples if sample.fire_free == is_fire_free]
        count = min(len(subset), MAX_IMAGES)
        selected += [subset[index * len(subset) // count] for index in range(count)]
    return filter_readable(selected)


def _encode_candidates(detector: Detector, samples: Sequence[Sample]) -> dict[str, list[np.ndarray]]:
    """Return the rows of each class: the encoder's features, the detector's logit, and 1 for a true candidate."""
    verifier = detector.verifier
    assert verifier is not None
    rows: dict[str, list[np.ndarray]] = {label: [] for label in CLASSES}
    with show_progress("Fitting the verifier", len(samples)) as advance_progress:
        for sample in samples:
            image = read_image(sample.path)
            result = detector.process_frame(image)
            for candidate, *_ in group_candidates(result.candidates, result.size)[:_MAX_CROPS_PER_IMAGE]:
                labeled_boxes = sample.get_boxes(candidate.label) * (result.size * 2)
                is_positive = any(_is_overlapping(candidate.box, tuple(box)) for box in labeled_boxes)
                # An image with a fire often has unboxed parts of it, so only fire-free images give negatives.
                is_negative = sample.fire_free and candidate.label in sample.labeled_classes
                if candidate.score >= MIN_CANDIDATE_SCORE and (is_positive or is_negative):
                    features = verifier.compute_features(image, candidate.box)
                    if features is None:
                        raise FireError(f"no head was fitted: {verifier.fault and verifier.fault.detail}")
                    rows[candidate.label].append(
                        np.append(features, (head_file.compute_logit(candidate.score), is_positive))
                    )
            advance_progress()
    return rows


def _is_overlapping(first: boxes.Box, second: boxes.Box) -> bool:
    smaller_area = min(boxes.compute_area(first), boxes.compute_area(second))
    return boxes.compute_intersection(first, second) > _MIN_OVERLAP_FRACTION * smaller_area
