"""Runs both drivers on OpenCV's V4L2 back end, against the device of v4l2_emulator.c."""

import os
import subprocess
import sys
import tty
from pathlib import Path

import cv2
import numpy as np
import pytest
from sensor_msgs.msg import Image

from support.executables import require_executable
from support.images import make_fire_image


@pytest.fixture(scope="module")
def emulator_library(tmp_path_factory):
    path = tmp_path_factory.mktemp("v4l2") / "v4l2_emulator.so"
    source_path = Path(__file__).with_name("v4l2_emulator.c")
    subprocess.run([require_executable("cc"), "-shared", "-fPIC", "-o", path, source_path], check=True)
    return path


class EmulatedDevice:
    """A pseudo-terminal behind the symbolic link `path`, as a camera is behind its udev link."""

    def __init__(self, path):
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        self.connect()

    def connect(self):
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self.path.symlink_to(os.ttyname(self._slave))

    def disconnect(self):
        self.path.unlink()
        os.close(self._master)
        os.close(self._slave)

    def send_frame(self):
        os.write(self._master, b"f")


@pytest.fixture
def device(tmp_path):
    device = EmulatedDevice(tmp_path / "v4l/by-id/usb-Emulated-video-index0")
    yield device
    device.disconnect()


@pytest.fixture
def make_environment(emulator_library, tmp_path):
    def create_environment(frame_bytes=b"", size=(0, 0), fourcc="MJPG"):
        (tmp_path / "frame").write_bytes(frame_bytes)
        return os.environ | {
            "LD_PRELOAD": str(emulator_library),
            "V4L2_EMULATOR_FRAME": str(tmp_path / "frame"),
            "V4L2_EMULATOR_FORMAT": f"{size[0]}x{size[1]}:{fourcc}",
        }

    return create_environment


def wait_for_log(graph, process, text, **options):
    graph.wait_until(lambda: text in process.log, **options)


def test_color_camera_streams_and_recovers_from_stall_and_disconnection(graph, device, make_environment):
    expected = make_fire_image()
    environment = make_environment(cv2.imencode(".jpg", expected)[1].tobytes(), expected.shape[1::-1])
    images = graph.collect_messages(Image, "camera/image_raw")
    options = ("--nodes", "camera_driver", "--camera", device.path, "--set", "read_timeout_s=0.5")
    process = graph.start_fire_run(*options, env=environment)

    def assert_streaming():
        graph.spin_for(0.1)
        images.clear()
        graph.wait_until(lambda: len(images) > 5, repeat=device.send_frame)
        received = np.frombuffer(images[-1].data, np.uint8).reshape(expected.shape)
        assert np.abs(received.astype(int) - expected).mean() < 4

    assert_streaming()
    wait_for_log(graph, process, "no frame for 0.5 s")
    assert_streaming()
    device.disconnect()
    wait_for_log(graph, process, "no such device")
    device.connect()
    assert_streaming()


@pytest.mark.parametrize(
    ("profile", "fourcc", "shape", "counts_per_kelvin"),
    [("lepton", "Y16 ", (120, 160), 100), ("p2pro", "YUYV", (384, 256), 64)],
)
def test_thermal_camera_delivers_celsius(graph, device, make_environment, profile, fourcc, shape, counts_per_kelvin):
    celsius = np.random.default_rng(0).normal(22, 0.3, shape)
    celsius[-40:-30, 50:60] = 120
    counts = np.round((celsius + 273.15) * counts_per_kelvin).astype("<u2")
    images = graph.collect_messages(Image, "thermal/image_raw")
    options = ("--nodes", "thermal_driver", "--thermal", device.path, "--set", f"thermal_driver.profile={profile}")
    graph.start_fire_run(*options, env=make_environment(counts.tobytes(), shape[::-1], fourcc))
    image = graph.wait_until(lambda: images, repeat=device.send_frame)[0]
    received = np.frombuffer(image.data, np.float32).reshape(image.height, image.width)
    np.testing.assert_allclose(received, celsius[-image.height :], atol=0.02)


def test_metadata_node_is_rejected_and_not_listed(graph, device, make_environment, tmp_path):
    metadata_device = EmulatedDevice(tmp_path / "v4l/by-id/usb-Emulated-video-index1")
    for index, node in enumerate((device, metadata_device)):
        (tmp_path / f"video{index}").symlink_to(node.path.resolve())
    environment = make_environment() | {"V4L2_EMULATOR_METADATA": str(metadata_device.path.resolve())}
    process = graph.start_fire_run("--nodes", "thermal_driver", "--thermal", tmp_path / "video1", env=environment)
    code = (
        "import pathlib, sys; from fire_perception.cli.doctor_checks import check_cameras; "
        "print(*(finding.text for finding in check_cameras(pathlib.Path(sys.argv[1]))))"
    )
    listing = subprocess.check_output([sys.executable, "-c", code, tmp_path], env=environment, text=True)
    assert listing == f"{device.path} (Emulated camera)\n"
    wait_for_log(graph, process, "metadata or output node")
    metadata_device.disconnect()
