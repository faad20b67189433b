"""Frame sources of the thermal driver: V4L2 devices, radiometric files and the simulator."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from fire_common.detections import Stamp, ThermalScan
from fire_common.errors import FireError
from fire_common.geometry.camera_model import CameraModel
from fire_common.io.capture import FrameSource, FrameStream, pace_frames
from fire_common.io.files import format_path
from fire_common.io.v4l2 import read_v4l2_frames
from fire_thermal.io.radiometric_files import (
    find_radiometric_files,
    find_unsupported_files,
    is_radiometric_file,
    read_radiometric_frames,
)
from fire_thermal.pipeline import ThermalPipeline
from fire_thermal.radiometry.converter import RadiometricConverter, SensorNotReadyError
from fire_thermal.radiometry.declaration import declare_celsius
from fire_thermal.radiometry.profiles import CENTIKELVIN, P2_SIZE, get_configured_profile
from fire_thermal.settings import HotspotSettings, SensorSettings, ThermalDriverSettings

_MAX_STARTUP_FRAME_COUNT = 250


def open_thermal_source(
    settings: ThermalDriverSettings, on_warning: Callable[[str], object]
) -> tuple[FrameSource, CameraModel | None]:
    """Return `settings.source` as a real-time source of declared °C, and its calibration if it has one.

    `on_warning` receives a message for each file of a directory that is skipped.
    """
    name = settings.source
    if name.startswith("sim:"):
        from fire_simulation.playback import open_simulated_source

        source, calibration = open_simulated_source(name.removeprefix("sim:"), "thermal")

        def open_declared_frames() -> FrameStream:
            return ((declare_celsius(celsius), time_s) for celsius, time_s in source.open())

        return replace(source, open=open_declared_frames), calibration
    if device := _resolve_device_path(name):
        return FrameSource(device, lambda: _read_device_frames(device, settings)), None
    if not name:
        raise FireError("thermal_driver needs a source: a V4L2 device, a file, a directory or sim:NAME")
    files = _select_files(Path(name).expanduser(), on_warning)
    first_frames = list(itertools.islice(_read_file_frames(files, settings), 2))  # rejects an invalid file at startup

    def play_files() -> FrameStream:
        frames = first_frames if len(first_frames) == 1 else _read_file_frames(files, settings)
        yield from pace_frames((frame, index / settings.file_rate_hz) for index, frame in enumerate(frames))
        time.sleep(1 / settings.file_rate_hz)  # the last frame lasts as long as the others, even in a loop

    return FrameSource(format_path(Path(name)), play_files), None


def scan_source(
    driver_settings: ThermalDriverSettings,
    settings: HotspotSettings,
    duration_s: float,
    on_warning: Callable[[str], object],
) -> Iterator[tuple[ThermalScan, float]]:
    """Run the driver and the detector without ROS for `duration_s`, yielding each scan and its elapsed seconds.

    Files are read without pacing.
    """
    path = Path(driver_settings.source).expanduser()
    if path.exists() and not _resolve_device_path(driver_settings.source):
        recording = enumerate(_read_file_frames(_select_files(path, on_warning), driver_settings))
        frames: FrameStream = ((frame, index / driver_settings.file_rate_hz) for index, frame in recording)
    else:
        frames = open_thermal_source(driver_settings, on_warning)[0].open()
    pipeline = ThermalPipeline(settings)
    start_s = None
    with closing(frames):
        for celsius, time_s in frames:
            start_s = time_s if start_s is None else start_s
            if time_s - start_s > duration_s:
                return
            if scan := pipeline.process_frame(celsius, time_s, Stamp()).scan:
                yield scan, time_s - start_s


def _resolve_device_path(name: str) -> str | None:
    """Return the V4L2 device path that the source `name` denotes, or None."""
    if name.isdecimal() and not Path(name).exists():
        return f"/dev/video{name}"
    return name if name.startswith(("/dev/video", "/dev/v4l/")) or Path(name).is_char_device() else None


def _select_files(path: Path, on_warning: Callable[[str], object]) -> list[Path]:
    """Return the radiometric files of `path`, and report each other file to `on_warning`."""
    candidates = find_radiometric_files(path)
    files = [file for file in candidates if is_radiometric_file(file)]
    files = files or candidates  # reading an invalid file then raises an error that names the cause
    skipped_files = dict.fromkeys(sorted({*candidates} - {*files}), "it is corrupt or holds no temperatures")
    for file, reason in (skipped_files | find_unsupported_files(path)).items():
        on_warning(f"skipped {format_path(file)}: {reason}")
    return files


def _read_file_frames(files: list[Path], settings: SensorSettings) -> Iterator[np.ndarray]:
    converter = RadiometricConverter(settings)
    for path in files:
        try:
            for samples in read_radiometric_frames(path):
                with suppress(SensorNotReadyError):
                    yield _convert_for_publishing(converter, samples)
        except FireError as error:
            raise FireError(f"{format_path(path)}: {error}") from None
    if converter.last_frame is None:
        raise FireError(f"{format_path(files[0])}: in every frame, the camera is starting or its shutter is closed")


def _read_device_frames(device: str, settings: ThermalDriverSettings) -> FrameStream:
    profile = get_configured_profile(settings) or CENTIKELVIN
    properties = [(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*profile.pixel_format))]
    if profile.device_size:
        properties += zip((cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT), profile.device_size, strict=True)
    converter = RadiometricConverter(settings)
    properties.append((cv2.CAP_PROP_CONVERT_RGB, 0))
    with closing(read_v4l2_frames(device, properties, settings.read_timeout_s)) as frames:
        for frame_index, (buffer, captured_s) in enumerate(frames):
            # Some releases of OpenCV return unconverted YUYV as one row of bytes.
            is_flat_p2 = buffer.shape == (1, 2 * P2_SIZE[0] * P2_SIZE[1])
            samples = buffer.reshape(*P2_SIZE[::-1], 2) if is_flat_p2 else buffer
            try:
                yield _convert_for_publishing(converter, samples), captured_s
            except SensorNotReadyError:
                if frame_index >= _MAX_STARTUP_FRAME_COUNT:  # an earlier error would reopen and restart the camera
                    raise


def _convert_for_publishing(converter: RadiometricConverter, samples: np.ndarray) -> np.ndarray:
    """Return `samples` in declared °C, with the sensor's saturation temperature and any warning for the detector."""
    frame = converter.convert_frame(samples)
    return declare_celsius(frame.celsius, frame.profile.upper_limit_c, frame.warning)
