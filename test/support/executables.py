"""System programs that tests need."""

import os
import shutil
from pathlib import Path

import pytest

RTSP_SERVER = Path(__file__).with_name("rtsp_server.py")


def require_executable(*names):
    """Return the path of the first of `names` on PATH. Without one, skip the test, or fail it if `CI` is set."""
    if path := next(filter(None, map(shutil.which, names)), None):
        return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")
