"""Installs the committed tree into new environments, so these tests need a package index."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.command import ROOT, assert_rejected
from support.images import write_fire_video

pytestmark = pytest.mark.long
UV = Path(sys.executable).with_name("uv")
CLEAN_ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "PYTHON", "UV_CONSTRAINT"))
}


def run_command(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def check_output(*command, **options):
    result = run_command(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def clone(tmp_path):
    check_output("git", "clone", ROOT, tmp_path / "clone")
    return tmp_path / "clone"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_a_pip_installation_detects_and_replays_outside_the_checkout(tmp_path, clone, origin):
    check_output(sys.executable, "-m", "venv", tmp_path / "venv")
    if origin == "wheel":
        check_output(UV, "build", clone, "--out-dir", tmp_path)  # from the source distribution
        check_output(UV, "pip", "install", "--python", tmp_path / "venv/bin/python", *tmp_path.glob("*.whl"))
    else:
        check_output(tmp_path / "venv/bin/pip", "install", f"git+{clone.as_uri()}")
    clone.rename(tmp_path / "moved")
    fire, video = tmp_path / "venv/bin/fire", write_fire_video(tmp_path / "mon été.mp4")
    options = {"cwd": tmp_path, "env": CLEAN_ENVIRONMENT}
    assert "flame" in check_output(fire, "detect", video, "--preset", "drone", **options)
    check_output(fire, "replay", video, "--out", "run", "--output-bag", **options)
    assert json.loads((tmp_path / "run/summary.json").read_text())["inputs"][0]["level"] == "alarm"
    assert_rejected(run_command(fire, "run", **options), "needs ROS 2", "make setup")
    assert_rejected(run_command(fire, "train", ".", "--out", "new", **options), "needs torch", "pip install")


def test_a_plain_colcon_build_gives_working_nodes(clone, graph):
    activate = f". {sys.prefix}/bin/activate"
    check_output("bash", "-c", f"{activate} && colcon build", cwd=clone)
    built_packages = {path.name for path in (clone / "install").iterdir() if path.is_dir()}
    assert built_packages == {"fire_msgs", "fire_common", "fire_simulation", "fire_thermal", "fire_perception"}
    assert len(list(clone.glob("install/fire_perception/share/fire_perception/launch/*.launch.py"))) == 4
    nodes = {
        "fire_perception/lib/fire_perception": [
            "camera_driver",
            "flame_detector",
            "smoke_detector",
            "fusion",
            "operator",
        ],
        "fire_thermal/lib/fire_thermal": ["thermal_driver", "hotspot_detector"],
    }
    for directory, names in nodes.items():
        for name in names:
            arguments = f"--ros-args -r __ns:={graph.namespace} --params-file {clone}/config/demo.yaml"
            graph.start_process(
                "bash",
                "-c",
                f"{activate} && . {clone}/install/setup.bash && exec {clone}/install/{directory}/{name} {arguments}",
            )
    assert graph.wait_for_status(lambda status: (status.state, status.level) == ("ok", "alarm")).incidents


def test_set_up_under_a_system_ros_keeps_its_numpy_and_opencv(tmp_path, clone):
    """ROS's wheels act as the system ROS: like a sourced one, they are found only through environment variables."""
    system = tmp_path / "ros"
    check_output(clone / "scripts/setup.sh", system, "kilted")
    (packages,) = system.glob("lib/python3*/site-packages")
    check_output("rm", "-r", packages / "fire_msgs", system / "share/fire_msgs", *system.glob("lib/libfire_msgs*"))
    sourced_environment = dict.fromkeys(("AMENT_PREFIX_PATH", "CMAKE_PREFIX_PATH"), system) | {
        "ROS_DISTRO": "kilted",
        "PYTHONPATH": packages,
        "LD_LIBRARY_PATH": ":".join(map(str, [system / "lib", *packages.glob("ros_*.libs")])),
        "PYTHON": Path(sys.executable).resolve(),
        "PATH": f"{system}/bin:{os.defpath}",
    }
    assert "ALARM" in check_output("make", "demo", cwd=clone, env=CLEAN_ENVIRONMENT | sourced_environment)
    installed = {path.name for path in clone.glob(".venv/lib/*/site-packages/*")}
    assert "fire_msgs" in installed and not installed & {"numpy", "cv2", "rclpy"}


def test_the_readmes_commands_in_a_fresh_clone(clone):
    """Excludes `make test`, which would recurse, and the commands that need a camera or a system ROS."""
    clone = clone.rename(clone.with_name("mon été"))
    blocks = re.findall(r"```sh\n(.*?)```", (clone / "README.md").read_text(), re.S)
    lines = [
        line for block in blocks for line in block.splitlines() if not re.search("make test|/dev/|csi:|ros2 ", line)
    ]
    write_fire_video(clone / "video.mp4")
    output = check_output("bash", "-euc", "\n".join(lines), cwd=clone, env=CLEAN_ENVIRONMENT)
    assert len(lines) > 4 and output.count("ALARM") >= 2
    assert (clone / "boxes/video.mp4").stat().st_size and "alarm" in (clone / "run/report.html").read_text()
