"""Camera driver, flame and smoke detectors, alarm fusion, the `fire` command and the `FireMonitor` library class."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    """Import `FireMonitor` on first use, so that `fire --help` and the launch files load no numerical library."""
    if name == "FireMonitor":
        return import_module("fire_perception.pipeline.monitor").FireMonitor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
