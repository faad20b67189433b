import shutil
import threading

import numpy as np
import pytest

from fire_common.detections import Detection, Stamp
from fire_common.errors import FireError
from fire_perception import FireMonitor
from fire_perception.inference.backends.base import Backend
from fire_perception.inference.detector import Detector
from fire_perception.inference.models.model_file import SHIPPED_MODEL
from fire_perception.inference.settings import DetectorSettings
from fire_perception.inference.verification import encoder, video_verifier
from fire_perception.inference.verification.head import SHIPPED_HEAD, Head
from fire_perception.inference.verification.verifier import Verifier, rescore_group
from fire_perception.inference.verification.video_verifier import VideoVerifier
from fire_perception.pipeline.camera_stage import CameraStage
from support.images import make_fire_image, make_hall_image
from support.waiting import wait_until

IMAGE = np.full((360, 640, 3), 255, np.uint8)
FLAME = Detection("flame", 0.6, (100, 100, 130, 150))


class BrightnessEncoder(Backend):
    """Returns one feature: 5 for a white crop, and -5 for a black one."""

    def __init__(self):
        self.crop_count, self.is_released = 0, threading.Event()
        self.is_released.set()

    def run(self, tensor):
        assert self.is_released.wait(30)
        self.crop_count += 1
        return np.array([[tensor.mean() / 25.5 - 5]])


@pytest.fixture
def backend():
    return BrightnessEncoder()


@pytest.fixture
def verifier(backend):
    return Verifier({"flame": Head(np.array([1.0, 0.0]), 0.0)}, lambda: backend)


def write_rejecting_head(path):
    np.savez(path, **{**np.load(SHIPPED_HEAD), "flame_bias": -100.0, "smoke_bias": -100.0})
    return path


def test_back_ends_agree_and_the_verifier_accepts_a_simulated_fire():
    pytest.importorskip("openvino")
    scores = []
    for name in ("openvino", "onnxruntime"):
        detector = Detector(DetectorSettings(model=str(SHIPPED_MODEL), backend=name))
        scores.append(
            next(detection.score for detection in detector.detect(make_fire_image()) if detection.label == "flame")
        )
        assert detector.verifier.fault is None
    assert scores[0] > 0.5 and scores[0] == pytest.approx(scores[1], abs=0.01)


def test_still_scores_rise_if_accepted_and_fall_if_rejected(verifier, backend):
    weak_detection = Detection("flame", 0.1, FLAME.box)
    duplicate = Detection("flame", 0.05, (105, 100, 130, 140))
    accepted = verifier.rescore_still(IMAGE, [weak_detection, duplicate])
    assert accepted[0].score > 0.2 and accepted[1] == duplicate and backend.crop_count == 1
    assert all(detection.score < 0.1 for detection in verifier.rescore_still(0 * IMAGE, [FLAME, duplicate]))


def test_acceptance_keeps_the_ranking_of_clearly_different_detector_scores():
    [weak] = rescore_group([Detection("flame", 0.3, FLAME.box)], verifier_score=0.9999)
    [strong] = rescore_group([FLAME], verifier_score=0.6)
    assert 0.3 < weak.score < FLAME.score < strong.score


def test_crop_rate_is_bounded_and_every_candidate_is_scored(verifier, backend):
    video, duration_s = VideoVerifier(verifier), 10
    flames = [Detection("flame", 0.6, (x, y, x + 9, y + 9)) for x in range(0, 600, 100) for y in (0, 150, 300)]
    for index in range(30 * duration_s):
        groups = video.score_frame(IMAGE, flames, index / 30)
    assert backend.crop_count <= video_verifier.MAX_CROPS_PER_S * duration_s + video_verifier.MAX_BURST_CROPS
    assert len(groups) == len(flames) and all(group.verifier_score > 0.9 for group in groups)


def test_brief_weak_candidate_costs_no_crop(verifier, backend):
    video = VideoVerifier(verifier)
    for index in range(100):
        video.score_frame(IMAGE, [Detection("flame", 0.1, FLAME.box)] if index % 30 == 0 else [], index / 10)
    assert backend.crop_count == 0


def test_rejected_region_is_accepted_after_it_ignites(verifier):
    video = VideoVerifier(verifier)
    scores = [video.score_frame(IMAGE * (index >= 100), [FLAME], index / 10)[0].verifier_score for index in range(130)]
    assert max(scores[:100]) < 0.05 and scores[-1] > 0.5


def test_live_frames_do_not_wait_for_the_encoder_and_a_timeout_is_a_fault(verifier, backend):
    backend.is_released.clear()
    video = VideoVerifier(verifier, live=True)
    assert video.score_frame(IMAGE, [FLAME], 0.0)[0].verifier_score == 0.5 and video.fault is None
    assert video.score_frame(IMAGE, [FLAME], 11.0) is None and video.fault.state == "degraded"
    backend.is_released.set()
    wait_until(lambda: (groups := video.score_frame(IMAGE, [FLAME], 12.0)) and groups[0].verifier_score > 0.9)
    assert video.fault is None
    video.close()


def test_failed_encoder_leaves_the_alarm_to_the_detector_and_degrades_the_status(monkeypatch, tmp_path):
    monkeypatch.setattr(encoder, "ENCODER_PATH", tmp_path / "missing.onnx")
    monitor = FireMonitor()
    changes = [change for index in range(30) for change in monitor.process(make_fire_image(index), time_s=index / 10)]
    status = monitor.get_status(3.0)
    assert changes[-1].level == "alarm" and status.state == "degraded" and "verifier FAILED" in status.detail


def test_rejected_flame_stays_at_watch_with_both_scores_in_the_reason(tmp_path):
    monitor = FireMonitor(settings={"verifier_head": str(write_rejecting_head(tmp_path / "head.npz"))})
    changes = [change for index in range(30) for change in monitor.process(make_fire_image(index), time_s=index / 10)]
    assert {change.level for change in changes} == {"watch"}
    assert "held by the verifier as a look-alike: it scores 0.00, and the detector 0." in changes[-1].reason


def test_rejecting_verifier_does_not_score_a_view_full_of_smoke(tmp_path, monkeypatch):
    detector = Detector(DetectorSettings(verifier_head=str(write_rejecting_head(tmp_path / "head.npz"))))
    stage = CameraStage(detector)
    monkeypatch.setattr("fire_perception.inference.smoke_fill.SmokeFillDetector.update", lambda *_, **__: None)
    stage._feature_extractor._smoke_fill_detector.is_filled = True
    result = stage.process_frame(make_fire_image(), 0.0, Stamp())
    assert result.detections[0].label == "smoke" and result.cues["flame"].cues[0].verifier_score < 0.01
    assert all(cue.verifier_score < 0 for cue in result.cues["smoke"].cues)


def test_other_model_uses_the_verifier_only_with_its_own_head(tmp_path):
    model_path = tmp_path / "own.onnx"
    model_path.write_bytes(SHIPPED_MODEL.read_bytes().replace(b'"name":"firenet"', b'"name":"my-site"'))
    settings = DetectorSettings(model=str(model_path), backend="onnxruntime")
    assert Detector(settings).verifier is None and Detector(DetectorSettings(verify=False)).verifier is None
    shutil.copy(SHIPPED_HEAD, tmp_path / "own.verifier.npz")
    assert Detector(settings).verifier is not None


@pytest.mark.parametrize("content", [b"", b"text", SHIPPED_HEAD.read_bytes()[:5000]], ids=["empty", "text", "cut"])
def test_corrupt_head_is_rejected(tmp_path, content):
    (tmp_path / "head.npz").write_bytes(content)
    with pytest.raises(FireError, match="not a verifier head"):
        Detector(DetectorSettings(verifier_head=str(tmp_path / "head.npz")))


def test_small_fire_in_a_1080p_video_is_found_by_default_at_few_tiles():
    frame = np.full((1080, 1920, 3), make_hall_image().mean(), np.uint8)
    frame[600:696, 1400:1560] = make_fire_image()[::4, ::4]
    detector = Detector(DetectorSettings(verify=False))
    for _ in range(36):
        result = detector.process_frame(frame)
        assert len(result.searched_boxes["flame"]) <= 2
    assert any(
        detection.label == "flame" and detection.score > 0.3 and detection.box[0] > 1400
        for detection in result.detections
    )
    result = Detector(DetectorSettings(verify=False, search_large_frames=False)).process_frame(frame)
    assert not result.searched_boxes and all(detection.score < 0.3 for detection in result.detections)
