"""The commands `fire train`, `fire export` and `fire eval`.

They import their implementation when they run, which keeps `fire --help` fast and PyTorch optional.
"""

import importlib.util
import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from fire_common.errors import FireError
from fire_training.outputs import check_output_path

TRAINING_MODULES = ("torch", "timm", "safetensors")
DATASET_HELP = "A YOLO, COCO or VOC directory, or its YAML or JSON file."

ClassNamesOption = Annotated[
    str | None,
    typer.Option(help="Class names of a YOLO data set in index order, such as smoke,fire.", show_default=False),
]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace the output file if it exists.")]


def register_commands(app: typer.Typer) -> None:
    """Add `train`, `export` and `eval` to `app`."""
    app.command("train")(train_model)
    app.command("export")(export_model)
    app.command("eval")(evaluate_model)


def train_model(
    dataset: Annotated[Path | None, typer.Argument(help=DATASET_HELP, show_default=False)] = None,
    out: Annotated[Path | None, typer.Option(help="A new or empty directory for the run.", show_default=False)] = None,
    epochs: Annotated[float | None, typer.Option(help="Length of the run in epochs.", show_default=False)] = None,
    minutes: Annotated[float | None, typer.Option(help="Length of the run in minutes.", show_default=False)] = None,
    network: Annotated[
        str | None, typer.Option(help="Train this network from scratch: firenet, yolov5n, escfm-flame and others.")
    ] = None,
    weights: Annotated[Path | None, typer.Option(help="Initial weights. Default: the shipped weights.")] = None,
    recipe: Annotated[str | None, typer.Option(help="Training recipe: fine-tune, scratch, escfm or eiou.")] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Override a recipe or network setting; repeatable."),
    ] = None,
    names: ClassNamesOption = None,
    seed: Annotated[int, typer.Option(help="Random seed. With --epochs on a CPU, it determines the weights.")] = 0,
    validations: Annotated[int, typer.Option(help="Number of times to validate and write the model.")] = 5,
    cache_gb: Annotated[float, typer.Option(help="Memory for decoded images in GB, per process.")] = 2.0,
    device: Annotated[str, typer.Option(help="Training device: auto, cpu or cuda.")] = "auto",
    resume: Annotated[Path | None, typer.Option(help="Resume the run in this directory.", show_default=False)] = None,
    verifier_only: Annotated[
        bool, typer.Option("--verifier-only", help="Refit only the verifier. A data set without boxes implies it.")
    ] = False,
    model: Annotated[
        str, typer.Option(help="The ONNX file whose verifier is refitted. Default: the shipped model.")
    ] = "",
) -> None:
    """Train a detector and its verifier on labelled images, and print the path of its ONNX file."""
    _configure_logging()
    from fire_training.datasets.dataset import open_dataset
    from fire_training.verifier.refit import adapt_verifier, refit_verifier

    if dataset and out and not (resume or network or weights or recipe or assignments):
        samples = open_dataset(dataset, _parse_class_names(names)).get_training_samples()
        if verifier_only or all(sample.fire_free for sample in samples):
            typer.echo(adapt_verifier(samples, model, out))
            return
    if verifier_only or model:
        raise FireError(
            "to refit only the verifier, pass a data set, --verifier-only and --out, and optionally --model; "
            "--resume, --network, --weights, --recipe and --set apply only to training a detector."
        )
    _require_modules(*TRAINING_MODULES)
    from fire_training.training.plan import create_plan
    from fire_training.training.processes import join_process_group
    from fire_training.training.run_directory import RunDirectory
    from fire_training.training.trainer import Trainer

    if resume:
        if any((dataset, out, epochs, minutes, network, weights, recipe, assignments, names, seed)):
            raise FireError("--resume takes its settings from the run's plan.json, so it accepts only --device.")
        run_directory = RunDirectory(resume)
        plan = run_directory.load_plan()
    elif dataset and out:
        run_directory = RunDirectory(out)
        run_directory.require_empty()
        plan = create_plan(
            network,
            weights,
            recipe,
            assignments or [],
            dataset=dataset.absolute(),
            names=_parse_class_names(names),
            epochs=epochs,
            minutes=minutes,
            seed=seed,
            validations=validations,
            cache_gb=cache_gb,
        )
    else:
        raise FireError("pass a data set and --out DIRECTORY, or --resume DIRECTORY.")
    with join_process_group(device) as process_group:
        trainer = Trainer(plan, run_directory, process_group)
        trainer.run()
    if process_group.is_primary:
        refit_verifier(trainer.train_samples, str(run_directory.model_path), run_directory.model_path)
        typer.echo(run_directory.model_path)


def export_model(
    out: Annotated[Path, typer.Option(help="The ONNX file to write.", show_default=False)],
    weights: Annotated[
        Path | None, typer.Argument(help="A weights file from `fire train`. Default: the shipped weights.")
    ] = None,
    precision: Annotated[str, typer.Option(help="Precision: fp32, fp16, int8, or uint8 (CPU only).")] = "fp16",
    data: Annotated[Path | None, typer.Option(help="Data set whose train split calibrates int8 or uint8.")] = None,
    names: ClassNamesOption = None,
    long_side: Annotated[int | None, typer.Option(help="Input size in pixels. Default: the trained size.")] = None,
    nms: Annotated[str | None, typer.Option(help="Non-maximum suppression: hard or soft. Default: as trained.")] = None,
    name: Annotated[str | None, typer.Option(help="Name of the model. Default: the name of the run.")] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Export trained weights as the ONNX file that the nodes load."""
    _require_modules(*TRAINING_MODULES)
    _configure_logging()
    from fire_common.io.files import write_atomically
    from fire_training.datasets.dataset import open_dataset
    from fire_training.export.onnx_file import export_onnx, override_metadata
    from fire_training.networks.weights import SHIPPED_WEIGHTS, load_weights
    from fire_training.verifier.refit import copy_verifier_head

    check_output_path(out, overwrite)
    if precision.endswith("int8") != bool(data):
        raise FireError("--precision int8 or uint8 needs --data DATASET for calibration; other precisions reject it.")
    network, metadata = load_weights(weights or SHIPPED_WEIGHTS)
    metadata = override_metadata(metadata, precision=precision, long_side=long_side, nms=nms, name=name)
    calibration_samples = open_dataset(data, _parse_class_names(names)).get_training_samples() if data else []
    write_atomically(out, export_onnx(network, metadata, calibration_samples))
    copy_verifier_head(weights, out)
    typer.echo(out)


def evaluate_model(
    dataset: Annotated[Path, typer.Argument(help=DATASET_HELP, show_default=False)],
    model: Annotated[str, typer.Option(help="An ONNX file. Default: the shipped model.", show_default=False)] = "",
    backend: Annotated[str, typer.Option(help="Inference back end: auto, tensorrt, openvino or onnxruntime.")] = "auto",
    long_side: Annotated[int, typer.Option(help="Input size in pixels; 0 uses the model's size.")] = 0,
    split: Annotated[
        str | None, typer.Option(help="Split to score: train, val, test or all. Default: val, else test, else all.")
    ] = None,
    names: ClassNamesOption = None,
    hold_out: Annotated[
        float,
        typer.Option(
            min=0, max=1, help="Also score the fire-free scenes that this `hold_out` setting excluded from training."
        ),
    ] = 0.0,
    verify: Annotated[bool, typer.Option(help="Include the verifier in the scores.")] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print the metrics as JSON, as fractions of 1.")] = False,
    report: Annotated[Path | None, typer.Option(help="Write plots and the worst errors to this HTML file.")] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Score a model on labelled images."""
    _configure_logging()
    from fire_common.io.files import write_atomically
    from fire_training.datasets.dataset import open_dataset
    from fire_training.datasets.sample import hold_out_fire_free
    from fire_training.evaluation.evaluate import evaluate_samples
    from fire_training.evaluation.table import print_metrics_table

    if report:
        check_output_path(report, overwrite)
    opened_dataset = open_dataset(dataset, _parse_class_names(names))
    _, held_out_samples = hold_out_fire_free(opened_dataset.get_training_samples(), hold_out)
    samples = list(dict.fromkeys(opened_dataset.get_split(split) + held_out_samples))
    evaluations = evaluate_samples(samples, model=model, backend=backend, long_side_px=long_side, verify=verify)
    if as_json:
        metrics = {evaluation.label: evaluation.compute_metrics() for evaluation in evaluations}
        typer.echo(json.dumps({"format_version": 1, "images": len(samples), "classes": metrics}))
    else:
        print_metrics_table(evaluations)
    if report:
        from fire_training.evaluation.report import render_evaluation_report

        title = f"{Path(model).name or 'The shipped model'} on {opened_dataset.root.name}"
        write_atomically(report, render_evaluation_report(title, evaluations))


def _require_modules(*module_names: str) -> None:
    for module_name in module_names:
        if importlib.util.find_spec(module_name) is None:
            raise FireError(
                f'this command needs {module_name}. In a clone of the repository, run: pip install ".[train]"'
            )


def _configure_logging() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("fire_training").setLevel(logging.INFO)


def _parse_class_names(names: str | None) -> list[str] | None:
    return [name.strip() for name in names.split(",")] if names else None
