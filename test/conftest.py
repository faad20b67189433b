"""Isolates the tests' ROS graph and state, and defines the common fixtures."""

import os
import signal
from pathlib import Path

import pytest

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
# A per-process domain isolates the tests' nodes from a robot's and from those of concurrent runs.
os.environ["ROS_DOMAIN_ID"] = str(10 + os.getpid() % 80)
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"  # messages check their fields, as they always do on Humble

# A shell starts a background job with SIGINT ignored, which the processes under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest.register_assert_rewrite("support")


@pytest.fixture(scope="session")
def shared_data():
    """Return the directory of real images and recordings, or skip the test."""
    directory = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("the real images and recordings in ../shared/data are absent")
    return directory


@pytest.fixture(scope="session", autouse=True)
def _temporary_directories(tmp_path_factory):
    for variable in ("FIRE_CACHE_DIR", "FIRE_STATE_DIR", "ROS_LOG_DIR"):
        os.environ[variable] = str(tmp_path_factory.mktemp(variable.lower()))


@pytest.fixture(autouse=True)
def state_directory(_temporary_directories, tmp_path_factory, monkeypatch):
    """Give each test an empty state directory, and return it."""
    directory = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("FIRE_STATE_DIR", str(directory))
    return directory


@pytest.fixture
def gstreamer_launcher():
    """Return the path of `gst-launch-1.0`."""
    from support.executables import require_executable

    return require_executable("gst-launch-1.0")


@pytest.fixture
def graph():
    """Yield a ROS graph for the test, and shut it down afterwards."""
    from support.ros import Graph

    with Graph() as graph:
        yield graph
