"""Keeps a graph that plays a recording or a simulation apart from a live graph."""

import os
import re
from collections.abc import Iterable

from fire_common.secret_references import expand_references

RECORDING_NAMESPACE = "/fire_replay"
GLOBAL_TOPICS = ("clock", "diagnostics", "tf", "tf_static")
_RECORDED_PIPELINE_PATTERN = re.compile(r"\b((multi|split)?file|videotest|splitmux)src\b.*!|\buri=[\"']?file:")


def is_recording(source: str) -> bool:
    """Return whether the driver setting `source` names a simulation, a file, a directory or a pipeline of files."""
    source = expand_references(source).strip()
    path = os.path.expanduser(source)  # noqa: PTH111 - unlike pathlib, os.path takes any text, such as a long pipeline
    is_path = os.path.isfile(path) or os.path.isdir(path)  # noqa: PTH112, PTH113
    return is_path or source.startswith("sim:") or bool(_RECORDED_PIPELINE_PATTERN.search(source))


def get_global_remappings(namespace: str) -> list[tuple[str, str]]:
    """Return the remappings that move each of GLOBAL_TOPICS into `namespace`."""
    return [(f"/{topic}", f"{namespace.rstrip('/')}/{topic}") for topic in GLOBAL_TOPICS]


def build_remapping_arguments(namespace: str) -> list[str]:
    """Return `get_global_remappings` as ROS arguments."""
    return format_remappings(get_global_remappings(namespace))


def format_remappings(remappings: Iterable[tuple[str, str]]) -> list[str]:
    """Return `remappings` as ROS arguments. An earlier rule for the same topic takes precedence."""
    return ["--ros-args", *(argument for source, target in remappings for argument in ("-r", f"{source}:={target}"))]


def describe_isolation(namespace: str) -> str:
    """Return a message that tells the user that the topics of a recording are under `namespace`."""
    if namespace == "/":
        return "The source is a recording or simulation, and plays in the root namespace as requested."
    return (
        f"The source is a recording or simulation: its topics, /tf, /clock and /diagnostics are under {namespace}. "
        "Request the namespace / to use the root topics."
    )
