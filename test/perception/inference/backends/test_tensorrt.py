import threading
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from fire_common import boxes
from fire_common.errors import FireError
from fire_perception.inference.backends import cpu, engine_builder, selection, tensorrt_backend
from fire_perception.inference.detector import Detector
from fire_perception.inference.models.model_file import open_model
from fire_perception.inference.settings import DetectorSettings
from fire_perception.inference.verification.encoder import open_encoder
from support import fake_gpu
from support.command import assert_rejected, run_fire
from support.images import make_fire_image, make_hall_image

TENSORRT_SETTINGS = DetectorSettings(backend="tensorrt", verify=False)
MODEL = open_model(TENSORRT_SETTINGS)
HAS_GPU = Path("/dev/nvidiactl").exists() or Path("/etc/nv_tegra_release").exists()


@cache
def build_shipped_engine():
    return engine_builder.build_engine(pytest.importorskip("tensorrt_rtx"), MODEL)


@pytest.fixture(scope="module")
def cpu_detector():
    return Detector(DetectorSettings(backend="onnxruntime", verify=False))


@pytest.fixture
def install_gpu(monkeypatch, tmp_path):
    """Return a function that installs the fake GPU, and returns its driver and a list with one entry per build."""
    pytest.importorskip("cuda.bindings.driver")
    trt, bindings = pytest.importorskip("tensorrt_rtx"), pytest.importorskip("cuda.bindings")
    monkeypatch.setenv("FIRE_CACHE_DIR", str(tmp_path))
    builds = []
    monkeypatch.setattr(tensorrt_backend, "build_engine", lambda *_: builds.append(1) or build_shipped_engine())
    return lambda **options: (fake_gpu.install_fake_gpu(monkeypatch, trt, bindings, MODEL, **options), builds)


def test_tensorrt_parses_and_builds_the_shipped_model():
    assert len(build_shipped_engine()) > 1e6


@pytest.mark.long
def test_tensorrt_parses_and_builds_the_verifier():
    assert len(engine_builder.build_engine(pytest.importorskip("tensorrt_rtx"), open_encoder())) > 1e7


@pytest.mark.long
def test_verifier_runs_on_the_gpu_and_falls_back_if_its_features_are_wrong(install_gpu):
    expected = Detector(DetectorSettings(backend="onnxruntime")).detect(make_fire_image())
    install_gpu()
    detector = Detector(DetectorSettings(backend="tensorrt"))
    assert detector.detect(make_fire_image()) == expected and detector.verifier.fault is None
    install_gpu(corrupt=lambda output: -output if output.ndim == 2 else output)
    detector = Detector(DetectorSettings(backend="tensorrt"))
    assert detector.detect(make_fire_image())[0].score == pytest.approx(expected[0].score, abs=0.01)
    assert "verifier.onnx failed its self-test" in detector.verifier.fault.detail


@pytest.mark.parametrize("is_integrated", [False, True])
def test_backend_runs_cuda_graphs_on_one_thread_and_frees_all_memory(install_gpu, cpu_detector, is_integrated):
    driver, _ = install_gpu()
    driver.is_integrated = is_integrated
    detector = Detector(TENSORRT_SETTINGS)
    assert (detector.backend.name, detector.backend.fault) == ("tensorrt", None)
    images = [make_fire_image(), make_hall_image(), make_fire_image()[:, 150:450], make_fire_image(3)]
    initial_launch_count = driver.graph_launch_count
    assert list(map(detector.detect, images)) == list(map(cpu_detector.detect, images))
    assert driver.graph_launch_count - initial_launch_count == len(images)
    detector.close()
    assert not driver.memory and bool(driver.copy_count) != is_integrated
    assert len(driver.thread_ids) == 1 and threading.get_ident() not in driver.thread_ids


def test_engine_runs_without_a_graph_when_capture_fails(install_gpu, cpu_detector):
    driver, _ = install_gpu()
    driver.can_capture = False
    detector = Detector(TENSORRT_SETTINGS)
    assert detector.detect(make_fire_image()) == cpu_detector.detect(make_fire_image())
    assert (detector.backend.name, driver.graph_launch_count) == ("tensorrt", 0)


def test_engine_is_cached_by_model_version_and_gpu_and_rebuilt_when_corrupt(install_gpu):
    _, builds = install_gpu()
    path = Detector(TENSORRT_SETTINGS).backend.engine_path
    assert all(part in path.name for part in (MODEL.digest, "Fake_GPU", engine_builder.import_tensorrt().__version__))
    assert Detector(TENSORRT_SETTINGS).backend.name == "tensorrt" and len(builds) == 1
    path.write_bytes(path.read_bytes()[:-99])
    assert Detector(TENSORRT_SETTINGS).backend.name == "tensorrt" and len(builds) == 2


@pytest.mark.parametrize("corrupt", [lambda output: output * np.nan, lambda output: output - (0, 0, 0, 0, 9)])
def test_self_test_rejects_an_engine_with_corrupt_output(install_gpu, cpu_detector, corrupt):
    install_gpu(corrupt=corrupt)
    detector = Detector(TENSORRT_SETTINGS)
    assert detector.backend.fault.state == "degraded" and "self-test" in detector.backend.fault.detail
    assert not detector.backend.engine_path.exists()
    assert {detection.label for detection in detector.detect(make_fire_image())} == {"flame", "smoke"}


def test_gpu_failure_falls_back_without_dropping_a_frame(install_gpu):
    driver, _ = install_gpu()
    detector = Detector(TENSORRT_SETTINGS)
    driver.is_broken = True
    assert {detection.label for detection in detector.detect(make_fire_image())} == {"flame", "smoke"}
    assert "TensorRT FAILED" in detector.backend.fault.detail


def test_cached_engine_starts_without_a_cpu_runtime(install_gpu, cpu_detector, monkeypatch):
    install_gpu()
    Detector(TENSORRT_SETTINGS).close()
    for name in ("OnnxRuntimeBackend", "OpenVinoBackend"):
        monkeypatch.setattr(selection, name, lambda *_: pytest.fail("a CPU runtime was loaded"))
    detector = Detector(TENSORRT_SETTINGS, live=True)
    assert (
        detector.detect(make_fire_image()) == cpu_detector.detect(make_fire_image())
        and detector.backend.name == "tensorrt"
    )


@pytest.fixture
def break_onnxruntime(monkeypatch, tmp_path):
    """Return a function after which cores 4-7 are offline and `import onnxruntime` aborts a new process."""

    def install_aborting_module():
        (tmp_path / "offline").write_text("4-7\n")
        (tmp_path / "onnxruntime.py").write_text("import os; os.abort()")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        monkeypatch.setattr(cpu, "OFFLINE_CORES_PATH", tmp_path / "offline")
        monkeypatch.setattr(selection, "get_cpu_backend_name", lambda: "onnxruntime")
        cpu.check_onnxruntime_import.cache_clear()

    return install_aborting_module


def test_onnxruntime_abort_raises_an_error(break_onnxruntime):
    break_onnxruntime()
    with pytest.raises(FireError, match=r"cores 4-7 are offline.*nvpmodel"):
        Detector(DetectorSettings(backend="onnxruntime"))


@pytest.mark.long
def test_engine_is_validated_and_used_when_onnxruntime_aborts(install_gpu, cpu_detector, break_onnxruntime):
    install_gpu()
    break_onnxruntime()
    detector = Detector(TENSORRT_SETTINGS, live=True)
    assert detector.detect(make_fire_image()) == cpu_detector.detect(make_fire_image())
    assert (detector.backend.name, detector.backend.fault) == ("tensorrt", None)


@pytest.mark.skipif(HAS_GPU, reason="this machine has a GPU")
def test_missing_gpu_reports_a_fault_and_uses_the_cpu():
    detector = Detector(TENSORRT_SETTINGS)
    assert detector.detect(make_fire_image()) and "TensorRT FAILED" in detector.backend.fault.detail
    assert_rejected(run_fire("build-engine"), "no engine was built")


@pytest.mark.skipif(not HAS_GPU, reason="it needs an NVIDIA GPU")
@pytest.mark.timeout(1800)
def test_real_gpu_matches_cpu_detections(cpu_detector):
    detector = Detector(TENSORRT_SETTINGS)
    assert detector.backend.fault is None
    actual, expected = detector.detect(make_fire_image())[0], cpu_detector.detect(make_fire_image())[0]
    assert boxes.compute_iou(actual.box, expected.box) > 0.95 and actual.score == pytest.approx(
        expected.score, abs=0.03
    )
    detector.close()
