"""Options that several commands share. `load_configuration` takes their values."""

from pathlib import Path
from typing import Annotated

import typer

ParamsFiles = Annotated[
    list[Path] | None, typer.Option("--params-file", metavar="FILE", help="A ROS 2 parameter file; repeatable.")
]
Preset = Annotated[
    str | None,
    typer.Option("--preset", help="A preset: patrol, firefighting, drone or two-engines.", show_default=False),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="[NODE.]NAME=VALUE", help="Set any setting that `fire settings` lists; repeatable."),
]
ModelPath = Annotated[str | None, typer.Option("--model", help="An ONNX file to use instead of the bundled model.")]
BackendName = Annotated[
    str | None, typer.Option("--backend", help="The inference backend: auto, tensorrt, openvino or onnxruntime.")
]
