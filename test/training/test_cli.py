import json
import shutil

import pytest
import typer
from typer.testing import CliRunner

from fire_common.errors import FireError
from fire_perception.inference.models.model_file import open_model
from fire_perception.inference.settings import DetectorSettings
from fire_training import cli
from support.command import assert_rejected, run_fire, run_without_modules

app = typer.Typer()
cli.register_commands(app)


def invoke_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.long
def test_eval_runs_without_pytorch_and_ros_and_escapes_names(dataset_path, tmp_path):
    copied_path = shutil.copytree(dataset_path, tmp_path / "<b>set")
    (copied_path / "images/val/0.png").rename(copied_path / "images/val/<i>.png")
    (copied_path / "labels/val/0.txt").rename(copied_path / "labels/val/<i>.txt")
    result = run_without_modules(
        ["torch", "timm", "rclpy"], "eval", copied_path, "--json", "--report", tmp_path / "report.html"
    )
    assert result.returncode == 0, result.stderr
    flame_metrics = json.loads(result.stdout)["classes"]["flame"]
    assert (flame_metrics["images"], flame_metrics["boxes"], flame_metrics["fire_free_images"]) == (3, 3, 1)
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;set" in page and "&lt;i&gt;.png" in page and "<i>" not in page
    assert "data:image/jpeg;base64" in page and "<polyline" in page


def test_eval_prints_a_table(dataset_path):
    assert "AP50 on small boxes" in invoke_command("eval", dataset_path).stdout


def test_train_without_pytorch_prints_the_install_command():
    assert_rejected(run_without_modules(["torch"], "train"), "torch", 'pip install ".[train]"')


def test_export_stores_its_options_in_the_metadata(tmp_path):
    pytest.importorskip("torch")
    invoke_command("export", "--out", tmp_path / "a.onnx", "--nms", "soft", "--long-side", 320, "--name", "mine")
    metadata = open_model(DetectorSettings(model=str(tmp_path / "a.onnx"))).metadata
    assert (metadata.name, metadata.nms, metadata.long_side, metadata.precision) == ("mine", "soft", 320, "fp16")


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("train DATA --out NEW", "--epochs or --minutes"),
        ("train DATA --out NEW --epochs 0", "epochs cannot be 0"),
        ("train DATA --out DATA --epochs 1", "not an empty directory"),
        ("train DATA --out NEW --epochs 1 --network yolo5n", "Did you mean 'yolov5n'"),
        ("train DATA --out NEW --epochs 1 --set bach=2", "Did you mean 'batch'"),
        ("train DATA --out NEW --epochs 1 --set batch", "NAME=VALUE"),
        ("train DATA --out NEW --epochs 1 --set long_side_px=100", "multiple of 32"),
        ("train DATA --out NEW --epochs 1 --set asff=true", "needs --network"),
        ("train DATA --out NEW --epochs 1 --network firenet --set asff=true", "settings of yolov5n"),
        ("train DATA --out NEW --epochs 1 --set max_box_area=0.01", "no training image"),
        ("train DATA --out NEW --epochs 1 --device tpu", "auto, cpu or cuda"),
        ("train NEW --out NEW --epochs 1", "does not exist"),
        ("train DATA --out NEW --epochs 1 --model YAML", "--verifier-only"),
        ("train --resume NEW", "plan.json"),
        ("train --resume NEW --epochs 2", "accepts only --device"),
        ("export YAML --out NEW", "not a weights file"),
        ("export --out YAML", "--overwrite"),
        ("export --out NEW --precision int8", "needs --data"),
        ("export --out NEW --precision int4", "'int8' or 'uint8'"),
        ("eval DATA --split test", "no test split"),
        ("eval DATA --report YAML", "--overwrite"),
        ("eval DATA --model YAML", "not an ONNX model"),
    ],
)
def test_invalid_arguments_are_rejected_before_any_write(dataset_path, tmp_path, command_line, message):
    pytest.importorskip("torch")
    placeholders = {"DATA": dataset_path, "NEW": tmp_path / "new", "YAML": dataset_path / "data.yaml"}
    with pytest.raises(FireError, match=message):
        invoke_command(*(placeholders.get(argument, argument) for argument in command_line.split()))
    assert not list(tmp_path.iterdir())


@pytest.mark.long
def test_shipped_models_meet_their_minimum_accuracy(shared_data):
    def evaluate_backend(backend):
        result = run_fire("eval", shared_data / "fire-boxes", "--json", "--backend", backend, "--no-verify")
        return json.loads(result.stdout)["classes"]

    int8_metrics, fp16_metrics = evaluate_backend("openvino"), evaluate_backend("onnxruntime")
    for label, metric_name, min_value in (
        ("flame", "ap50", 0.57),
        ("flame", "small_ap50", 0.37),
        ("smoke", "ap50", 0.68),
    ):
        assert int8_metrics[label][metric_name] > max(min_value, fp16_metrics[label][metric_name] - 0.01)
