"""Reads an input as one recording for each camera. The only camera of a single-camera replay is named ""."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from fire_common.errors import FireError
from fire_common.io.lazy_image import ColorImage
from fire_perception.bags.bag import Bag, open_bag
from fire_perception.bags.camera_selection import find_camera, restrict_to_camera
from fire_perception.fusion.channel import prefix_camera
from fire_perception.pipeline.events import Event
from fire_perception.replay.event_log import read_event_log
from fire_perception.replay.event_merging import merge_events
from fire_perception.replay.inputs import is_bag
from fire_perception.replay.options import ReplayOptions, split_sensor_name
from fire_perception.replay.perception import process_recording
from fire_perception.replay.recordings import BagRecording, Recording, open_recording
from fire_perception.replay.result import get_events_path


@contextmanager
def open_cameras(path: Path, options: ReplayOptions) -> Iterator[dict[str, Recording]]:
    """Yield the recording of each camera of the input at `path`, by camera name."""
    if not options.cameras:
        with open_recording(path, options.topics, options.folder_rate_hz, options.flight) as recording:
            yield {"": recording}
        return
    if path.exists() and not is_bag(path):
        raise FireError(f"cameras={options.fusion.cameras} needs a bag. For one camera, add --set 'cameras=[]'")
    with open_bag(path) as bag:
        yield {camera: _open_camera(bag, camera, options) for camera in options.cameras}


def process_cameras(
    recordings: Mapping[str, Recording], options: ReplayOptions
) -> Iterator[tuple[str, Event, ColorImage | None]]:
    """Yield the camera, event and image of all `recordings` in order of time, with frames replaced by their results."""
    return merge_events(
        {
            camera: process_recording(recording, options.select_camera(camera))
            for camera, recording in recordings.items()
        }
    )


def combine_recordings(recordings: Mapping[str, Recording]) -> Recording:
    """Return the current description of all `recordings` together, with sensor names such as `front/camera`."""
    combined_recording = copy.copy(next(iter(recordings.values())))
    members = recordings.values()
    combined_recording.sensors = [
        prefix_camera(camera, name) for camera, member in recordings.items() for name in member.sensors
    ]
    combined_recording.topics = {
        prefix_camera(camera, stream): topic
        for camera, member in recordings.items()
        for stream, topic in member.topics.items()
    }
    combined_recording.frame_count = sum(member.frame_count or 0 for member in members) or None
    combined_recording.duration_s = max(member.duration_s for member in members)
    combined_recording.is_incomplete = any(member.is_incomplete for member in members)
    used_topic_warnings = tuple(f"{topic} was ignored" for topic in combined_recording.topics.values())
    warnings = dict.fromkeys(warning for member in members for warning in member.warnings)
    combined_recording.warnings = [warning for warning in warnings if not warning.startswith(used_topic_warnings)]
    return combined_recording


def read_stored_events(result_directory: Path, sensors: Iterable[str]) -> Iterator[tuple[str, Event]]:
    """Yield the camera and event of each entry in the event logs of `sensors`, in order of time."""
    cameras = dict.fromkeys(split_sensor_name(sensor)[0] for sensor in sensors)
    streams = {
        camera: ((event, None) for event in read_event_log(get_events_path(result_directory, camera)))
        for camera in cameras
    }
    return ((camera, event) for camera, event, _ in merge_events(streams))


def _open_camera(bag: Bag, camera: str, options: ReplayOptions) -> Recording:
    """Return the recording of `camera`. The first camera's has a warning for each image topic without a camera."""
    requested_topics, cameras = options.select_camera(camera).topics, options.fusion.cameras
    is_first = camera == next(iter(options.cameras))
    camera_bag = restrict_to_camera(bag, camera, cameras, requested_topics, is_first=is_first)
    recording = BagRecording(camera_bag, requested_topics, options.flight)
    recording.warnings += [
        f"{name} was ignored: it belongs to none of the replayed cameras, {', '.join(options.cameras)}"
        for name in bag.topics
        if is_first and name not in camera_bag.topics and find_camera(name, cameras) not in options.cameras
    ]
    return recording
