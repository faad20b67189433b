import json
import subprocess
import sys
import time

import numpy as np
import pytest

pytest.importorskip("torch")

import torch

from fire_common.errors import FireError
from fire_common.io.files import read_image
from fire_perception.inference.detector import Detector
from fire_perception.inference.settings import DetectorSettings
from fire_training.networks.spec import NETWORKS
from fire_training.networks.weights import SHIPPED_WEIGHTS, build_network, load_weights
from fire_training.training.optimizer import apply_schedule, build_optimizer
from fire_training.training.plan import TrainingPlan, resolve_presets
from fire_training.training.processes import TrainingProcessGroup
from fire_training.training.recipe import RECIPES
from fire_training.training.run_directory import RunDirectory
from fire_training.training.trainer import Trainer
from support.command import FIRE_EXECUTABLE, run_fire
from support.training_scenes import IMAGE_SIDE_PX, NO_AUGMENTATION_OVERRIDES, SMALL_BATCH_OVERRIDES, write_yolo_dataset

SMALL_BATCH_OPTIONS = [f"--set={name}={value}" for name, value in SMALL_BATCH_OVERRIDES.items()]


def create_trainer(
    dataset_path, run_path, network="firenet", recipe_name="scratch", overrides=SMALL_BATCH_OVERRIDES, **fields
):
    spec, recipe = resolve_presets(network, recipe_name, overrides)
    plan = TrainingPlan(**{"dataset": dataset_path, "network": spec, "recipe": recipe, "validations": 1} | fields)
    return Trainer(plan, RunDirectory(run_path), TrainingProcessGroup(torch.device("cpu")))


def read_history(run_path):
    return json.loads((run_path / "history.json").read_text())["records"]


@pytest.fixture(autouse=True)
def _single_thread():
    """Use one thread: on images this small, synchronisation costs more than more threads save."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(thread_count)


@pytest.mark.long
@pytest.mark.parametrize("name", NETWORKS)
def test_network_converges_and_the_runtime_reproduces_its_boxes(dataset_path, tmp_path, name):
    overrides = NO_AUGMENTATION_OVERRIDES | {"optimizer": "adamw", "learning_rate": 0.006}
    trainer = create_trainer(
        dataset_path, tmp_path, name, overrides=overrides, epochs=240 if name == "small-head" else 120
    )
    trainer.run()
    assert all(metrics["ap50"] > 0.9 for metrics in read_history(tmp_path)[-1]["scores"].values())

    image = read_image(dataset_path / "images/val/0.png")
    with torch.no_grad():
        output = trainer.step_runner.averaged_network(torch.from_numpy(image)[None])[0]
    for backend in "openvino", "onnxruntime":
        detections = Detector(DetectorSettings(model=str(trainer.run_directory.model_path), backend=backend)).detect(
            image
        )
        for label, rows in zip(NETWORKS[name].classes, output, strict=True):
            expected = rows[rows[:, 4].argmax()]
            actual = next(detection for detection in detections if detection.label == label)
            assert actual.box == pytest.approx(expected[:4].clamp(0, IMAGE_SIDE_PX).tolist(), abs=0.05)
            assert actual.score == pytest.approx(expected[4].sigmoid().item(), abs=1e-3)


@pytest.mark.long
def test_interrupted_run_resumes_to_identical_weights(dataset_path, tmp_path, monkeypatch):
    def interrupt_last_validation(*_):
        if interrupted.epoch > 3:
            raise KeyboardInterrupt
        return {}

    validation_function = "fire_training.training.trainer.export_and_validate"
    monkeypatch.setattr(validation_function, interrupt_last_validation)
    interrupted = create_trainer(dataset_path, tmp_path / "interrupted", epochs=6, validations=2)
    with pytest.raises(KeyboardInterrupt):
        interrupted.run()

    monkeypatch.setattr(validation_function, lambda *_: {})
    resumed = Trainer(interrupted.run_directory.load_plan(), interrupted.run_directory, interrupted.process_group)
    assert resumed.epoch == 3
    resumed.run()
    uninterrupted = create_trainer(dataset_path, tmp_path / "uninterrupted", epochs=6, validations=2)
    uninterrupted.run()
    expected_state = uninterrupted.step_runner.averaged_network.state_dict()
    torch.testing.assert_close(resumed.step_runner.averaged_network.state_dict(), expected_state, rtol=0, atol=0)

    with pytest.raises(FireError, match="has changed"):
        create_trainer(write_yolo_dataset(tmp_path / "larger", 5), tmp_path / "interrupted", epochs=6)


def test_fine_tuning_on_flames_only_drops_smoke_and_keeps_the_stem(dataset_path, tmp_path, caplog):
    initial, _ = load_weights(SHIPPED_WEIGHTS)
    fields = {"start": SHIPPED_WEIGHTS, "names": ("fire", "cloud"), "minutes": 0.001}
    trainer = create_trainer(dataset_path, tmp_path, initial.spec, "fine-tune", **fields)
    trainer.run()
    tuned_model, metadata = load_weights(trainer.run_directory.weights_path)
    assert metadata.classes == ["flame"] and "will not detect smoke" in caplog.text
    torch.testing.assert_close(tuned_model.stem.state_dict(), initial.stem.state_dict())
    assert not torch.equal(tuned_model.streams["flame"].heads[0][2].bias, initial.streams["flame"].heads[0][2].bias)


def test_escfm_warmup_matches_table_1():
    optimizer = build_optimizer(build_network(NETWORKS["escfm-flame"]), RECIPES["escfm"])
    for warmup_progress, expected in (0, {(0.1, 0.8), (0, 0.8)}), (1, {(0.01, 0.937)}):
        apply_schedule(optimizer, 0, warmup_progress)
        assert {(group["lr"], group["momentum"]) for group in optimizer.param_groups} == expected
    assert {group["weight_decay"] for group in optimizer.param_groups} == {0, 0.0005}


@pytest.mark.long
@pytest.mark.parametrize("recipe_name", RECIPES)
def test_recipe_lowers_the_loss(dataset_path, tmp_path, recipe_name):
    create_trainer(dataset_path, tmp_path, "escfm-flame", recipe_name, epochs=200, validations=4).run()
    losses = [record["loss"] for record in read_history(tmp_path)]
    assert np.isfinite(losses).all() and losses[-1] < losses[0]


@pytest.mark.long
def test_distributed_run_divides_the_images_between_processes(dataset_path, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    loopback_options = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    options = ["--out", tmp_path, "--epochs=4", "--validations=1", "--device=cpu", *SMALL_BATCH_OPTIONS]
    command = [*torchrun, *loopback_options, FIRE_EXECUTABLE, "train", dataset_path, *options]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.split() == [str(tmp_path / "model.onnx")]
    state = RunDirectory(tmp_path).load_checkpoint()
    assert state["learner"]["steps"] == 2  # 16 images, 4 per step in each process
    assert state["samplers"][0] != state["samplers"][1]
    assert "<polyline" in (tmp_path / "curves.html").read_text()


@pytest.mark.long
def test_train_command_resumes_after_sigkill(dataset_path, tmp_path):
    command = [FIRE_EXECUTABLE, "train", dataset_path, "--out", tmp_path, "--epochs=120", *SMALL_BATCH_OPTIONS]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not (tmp_path / "checkpoint.pt").exists():
            time.sleep(0.02)
        process.kill()
    assert read_history(tmp_path)[-1]["epoch"] < 120
    result = run_fire("train", "--resume", tmp_path)
    assert result.returncode == 0 and "from epoch 0.00" not in result.stderr, result.stderr
    assert read_history(tmp_path)[-1]["epoch"] == 120
