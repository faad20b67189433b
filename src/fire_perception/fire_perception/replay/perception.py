"""Runs the camera and thermal stages on every frame of a recording."""

import threading
from collections.abc import Iterator
from functools import lru_cache

from fire_common.detections import CAMERA, FLAME, SMOKE, Stamp
from fire_common.errors import FireError
from fire_common.io.gray_monitor import GrayMonitor
from fire_common.io.lazy_image import ColorImage
from fire_perception.inference.detector_group import DetectorGroup
from fire_perception.inference.settings import DetectorSettings
from fire_perception.pipeline.camera_stage import CameraStage
from fire_perception.pipeline.events import DepthEvent, Event, FrameRejected
from fire_perception.pipeline.thermal_stage import ThermalStage
from fire_perception.replay.options import ReplayOptions, compute_model_digest
from fire_perception.replay.recordings import Recording, SensorFrame

_MAX_BUFFERED_IMAGES = 64
_MAX_BUFFERED_ITEMS = 4000

EventWithImage = tuple[Event, ColorImage | None]  # the image of a frame's result, as BGR or in °C
_Item = SensorFrame | Event


def process_recording(recording: Recording, options: ReplayOptions) -> Iterator[EventWithImage]:
    """Yield the events of `recording` in order, with each frame replaced by its result."""
    simulated_sources = recording.truth.heat_sources if recording.truth else []
    thermal_stage = ThermalStage(options.hotspots, [*options.heat_sources, *simulated_sources], options.site.assets)
    items: Iterator[tuple[_Item, ColorImage | None]]
    if CAMERA in recording.sensors:
        items = _process_color_frames(recording.read_items(), CameraStage(_get_detectors(options, recording)))
    else:
        items = ((item, None) for item in recording.read_items())
    gray_monitor = GrayMonitor()
    for item, bgr in items:
        if bgr is not None:
            gray_monitor.add_frame(bgr)
        if not isinstance(item, SensorFrame):
            thermal_stage.process_event(item)
            yield item, bgr
            continue
        try:
            yield thermal_stage.process_frame(item.decode_pixels(), item.time_s, item.stamp)
        except FireError as error:
            yield FrameRejected(item.time_s, item.sensor, str(error)), None
    if warning := gray_monitor.get_warning(recording.topics.get(CAMERA, "the colour camera")):
        recording.warnings.append(warning)


def _process_color_frames(items: Iterator[_Item], stage: CameraStage) -> Iterator[tuple[_Item, ColorImage | None]]:
    """Replace each color frame with its result, preserving the order while the model runs ahead on later frames."""
    buffered: list[_Item] = []
    is_exhausted = False

    def read_color_frames() -> Iterator[tuple[ColorImage, float, Stamp, tuple[list[_Item], ColorImage]]]:
        nonlocal buffered, is_exhausted
        image_count = 0
        for item in items:
            if isinstance(item, SensorFrame) and item.sensor == CAMERA:
                try:
                    bgr = item.decode_image()
                except FireError as error:
                    item = FrameRejected(item.time_s, CAMERA, str(error))
                else:
                    preceding, buffered, image_count = buffered, [], 0
                    yield bgr, item.time_s, item.stamp, (preceding, bgr)
                    continue
            buffered.append(item)
            image_count += isinstance(item, SensorFrame | DepthEvent)
            if image_count >= _MAX_BUFFERED_IMAGES or len(buffered) >= _MAX_BUFFERED_ITEMS:
                return  # the color camera has a gap, so flush the buffer
        is_exhausted = True

    while not is_exhausted:
        for result, (preceding, bgr) in stage.process_stream(read_color_frames()):
            yield from ((item, None) for item in preceding)
            yield result, bgr
        yield from ((item, None) for item in buffered)
        buffered = []


def _get_detectors(options: ReplayOptions, recording: Recording) -> DetectorGroup:
    digests = compute_model_digest(options.flame), compute_model_digest(options.smoke)
    cache_key = digests, threading.get_ident(), options.selected_camera  # concurrent streams cannot share detectors
    group = _load_detectors(options.flame.model_dump_json(), options.smoke.model_dump_json(), cache_key)
    recording.warnings += [detector.backend.fault.detail for detector in group.detectors if detector.backend.fault]
    if missing_labels := {FLAME, SMOKE} - set(group.labels):
        recording.warnings.append(f"the model has no {missing_labels.pop()} class, so that class was not detected")
    return group


@lru_cache(maxsize=16)
def _load_detectors(flame_json: str, smoke_json: str, cache_key: object) -> DetectorGroup:
    """Return the detectors for these settings. Each worker thread compiles a model once for all its inputs."""
    return DetectorGroup.for_both_classes(
        DetectorSettings.model_validate_json(flame_json), DetectorSettings.model_validate_json(smoke_json)
    )
