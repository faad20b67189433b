import re

import numpy as np
import pytest

from fire_common.errors import FireError
from fire_perception.inference.detector import Detector
from fire_perception.inference.settings import DetectorSettings
from fire_perception.inference.verification.head import DECISION_LOGIT, SHIPPED_HEAD, read_head_arrays
from fire_training.datasets.dataset import open_dataset
from fire_training.verifier.refit import adapt_verifier, copy_verifier_head
from fire_training.verifier.regression import ARRAY_NAMES, compute_logits, refit_head
from support.command import run_without_modules
from support.images import make_fire_image, make_hall_image, write_image


def write_false_alarms(root, images):
    """Write `images` in the layout of `fire export-false-alarms`."""
    for index, image in enumerate(images):
        write_image(root / "images" / f"{index}.png", image)
    (root / "labels").mkdir()
    for index in range(len(images)):
        (root / "labels" / f"{index}.txt").touch()
    (root / "classes.txt").write_text("flame\nsmoke\n")
    return root


def test_negatives_alone_are_rejected_and_other_accepted_samples_stay_accepted():
    head, rng = read_head_arrays(SHIPPED_HEAD, ARRAY_NAMES)["flame"], np.random.default_rng(0)
    samples = head["mean"] + head["deviation"] * rng.normal(size=(4000, len(head["mean"])))
    site_sample, *other_samples = samples[compute_logits(head, samples) > DECISION_LOGIT + 1]
    site_samples = site_sample + 0.1 * head["deviation"] * rng.normal(size=(10, len(site_sample)))
    refitted_head = refit_head(head, site_samples, np.zeros(10, bool))
    assert (compute_logits(refitted_head, site_samples) < 0).all()
    assert (compute_logits(refitted_head, np.array(other_samples)) > DECISION_LOGIT).mean() > 0.9


def test_train_adapts_the_verifier_to_false_alarms_without_pytorch(tmp_path):
    dataset_path = write_false_alarms(tmp_path / "data", [make_fire_image(index) for index in range(3)])
    result = run_without_modules(["torch", "timm"], "train", dataset_path, "--out", tmp_path / "run")
    assert result.returncode == 0 and re.search(r"accepts 0 of \d false flame candidates; before, 3", result.stderr)
    previous_score, new_score = (
        max(
            (detection.score for detection in Detector(DetectorSettings(model=model)).detect(make_fire_image(4))),
            default=0,
        )
        for model in ("", result.stdout.strip())
    )
    assert previous_score > 0.7 and new_score < 0.5


def test_images_without_candidates_are_an_error_and_write_nothing(tmp_path):
    samples = open_dataset(write_false_alarms(tmp_path / "data", [make_hall_image() * 0])).samples
    with pytest.raises(FireError, match="no candidate"):
        adapt_verifier(samples, "", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_export_copies_the_matching_head_and_removes_a_stale_one(tmp_path):
    copy_verifier_head(None, tmp_path / "out.onnx")
    assert (tmp_path / "out.verifier.npz").read_bytes() == SHIPPED_HEAD.read_bytes()
    copy_verifier_head(tmp_path / "run" / "weights.safetensors", tmp_path / "out.onnx")
    assert not (tmp_path / "out.verifier.npz").exists()
