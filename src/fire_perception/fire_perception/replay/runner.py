"""Runs one input through the whole pipeline and stores its result."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path

from fire_common.errors import FireError
from fire_common.io.lazy_image import ColorImage
from fire_perception.bags.writer import create_bag
from fire_perception.fusion.channel import prefix_camera
from fire_perception.fusion.state import IncidentState
from fire_perception.pipeline.events import CameraResult, Event, FrameEvent, FrameRejected, ThermalResult
from fire_perception.replay import snapshots
from fire_perception.replay.cameras import combine_recordings, open_cameras, process_cameras
from fire_perception.replay.event_log import open_event_log
from fire_perception.replay.flights import apply_flight_defaults
from fire_perception.replay.fusion_replayer import FusionReplayer
from fire_perception.replay.ground_mapper import GroundMapper
from fire_perception.replay.options import ReplayOptions, split_sensor_name
from fire_perception.replay.output_bag import OutputBag
from fire_perception.replay.recordings import Recording
from fire_perception.replay.result import (
    OUTPUT_BAG_DIRECTORY,
    RESULT_FILE,
    InputResult,
    Timeline,
    get_events_path,
    get_snapshot_path,
)
from fire_perception.replay.staging import stage_directory
from fire_perception.replay.survey_runner import list_survey_stills, survey_stills

_MAX_SNAPSHOT_INCIDENTS = 200  # incidents of one input, at each level
_MAX_SNAPSHOT_AGE_S = 2.0

ProgressFactory = Callable[[int | None], AbstractContextManager[Callable[[], None]]]


def replay_input(
    path: Path, source: str, options: ReplayOptions, result_directory: Path, progress: ProgressFactory | None = None
) -> InputResult:
    """Replay the recording at `path` under the name `source`, and return its result.

    `result_directory` is created atomically when the replay completes. `progress` receives the frame count.
    """
    progress = progress or (lambda frame_count: nullcontext(lambda: None))
    with stage_directory(result_directory) as staging_directory:
        if stills := list_survey_stills(path, options):
            with progress(len(stills)) as advance:
                result = survey_stills(stills, source, options, staging_directory, advance)
        else:
            with (
                open_cameras(path, options) as recordings,
                progress(combine_recordings(recordings).frame_count) as advance,
            ):
                result = _replay_recordings(recordings, source, options, staging_directory, advance)
        (staging_directory / RESULT_FILE).write_text(result.model_dump_json(), encoding="utf-8")
    return result


def _replay_recordings(
    recordings: Mapping[str, Recording],
    source: str,
    options: ReplayOptions,
    result_directory: Path,
    advance: Callable[[], None],
) -> InputResult:
    recording = combine_recordings(recordings)
    if recording.flight:
        options = options.model_copy(update={"fusion": apply_flight_defaults(options.fusion)})
    replayer = FusionReplayer(options.fusion, recording.sensors, source, options.site)
    mapper = GroundMapper(recording, options, replayer)
    timeline = Timeline()
    snapshot_writer = SnapshotWriter(result_directory)
    frame_counter = FrameCounter(recording.sensors)
    with ExitStack() as stack:
        event_writers = {
            camera: stack.enter_context(open_event_log(get_events_path(result_directory, camera)))
            for camera in recordings
        }
        bag = None
        if options.output_bag:
            writer = stack.enter_context(create_bag(result_directory / OUTPUT_BAG_DIRECTORY))
            bag = OutputBag(writer, recording.start_ns, options.fusion.world_frame)

        def record_changes(changes: list[IncidentState]) -> None:
            for change in changes:
                snapshot_writer.write_snapshots(change)
                if bag:
                    bag.add_change(change)

        for camera, event, pixels in process_cameras(recordings, options):
            event_writers[camera](event)
            if frame_counter.count_event(event, camera):
                advance()
            if isinstance(event, CameraResult | ThermalResult) and pixels is not None:
                timeline.add_result(event)
                snapshot_writer.latest_frames[prefix_camera(camera, event.sensor)] = event, pixels
            record_changes(replayer.process_event(event, camera))
            mapper.add_event(event, pixels, camera)
            if bag and isinstance(event, CameraResult | ThermalResult) and pixels is not None:
                bag.add_frame(event, pixels, camera)
        recording = combine_recordings(recordings)  # the durations and warnings are now final
        record_changes(replayer.finish(recording.duration_s))
    result = InputResult(
        source=source,
        duration_s=recording.duration_s,
        frames=frame_counter.processed_counts,
        topics=recording.topics,
        warnings=[*recording.warnings, *frame_counter.get_warnings(), *_generate_usage_warnings(recording, options)],
        truth=recording.truth,
        changes=replayer.changes,
        incidents=replayer.get_final_states(recording.duration_s),
        outages=replayer.outage_recorder.outages,
        blind=replayer.outage_recorder.list_blind_intervals(),
        observations=replayer.observations,
        timeline=timeline,
        is_incomplete=recording.is_incomplete,
    )
    mapper.update_result(result)
    return result


class FrameCounter:
    """Counts the processed and rejected frames of each sensor."""

    def __init__(self, sensors: list[str]) -> None:
        self.processed_counts = dict.fromkeys(sensors, 0)
        self._rejected_counts: Counter[str] = Counter()
        self._first_errors: dict[str, str] = {}

    def count_event(self, event: Event, camera: str) -> bool:
        """Count `event` of `camera` if it is a frame, and return whether it is one."""
        if not isinstance(event, FrameEvent):
            return False
        sensor = prefix_camera(camera, event.sensor)
        if isinstance(event, FrameRejected):
            self._rejected_counts[sensor] += 1
            self._first_errors.setdefault(sensor, event.problem)
        else:
            self.processed_counts[sensor] += 1
        return True

    def get_warnings(self) -> list[str]:
        """Return a warning per sensor with rejected frames.

        Raise FireError if no frame was processed: such an input must not be reported as fire-free.
        """
        messages = [
            f"{count} of {count + self.processed_counts[sensor]} {sensor} frames were rejected: "
            f"{self._first_errors[sensor]}"
            for sensor, count in self._rejected_counts.items()
        ]
        if not any(self.processed_counts.values()):
            raise FireError("; ".join(messages) or "the input contains no frame")
        return messages


class SnapshotWriter:
    """Stores the images of an incident's camera from the time at which the incident reached its highest level."""

    def __init__(self, result_directory: Path) -> None:
        self.latest_frames: dict[str, tuple[CameraResult | ThermalResult, ColorImage]] = {}
        self._directory = result_directory
        self._ranks: dict[str, int] = {}
        self._incident_counts: Counter[str] = Counter()

    def write_snapshots(self, state: IncidentState) -> None:
        """Replace the images of the incident in `state` if its level is the highest so far."""
        if state.level.rank <= self._ranks.get(state.incident, 0):
            return
        self._ranks[state.incident] = state.level.rank
        self._incident_counts[state.level] += 1
        for sensor, (event, pixels) in self.latest_frames.items():
            path = get_snapshot_path(self._directory, state.incident, sensor)
            path.unlink(missing_ok=True)
            if (
                split_sensor_name(sensor)[0] in ("", split_sensor_name(state.sensor)[0])
                and self._incident_counts[state.level] <= _MAX_SNAPSHOT_INCIDENTS
                and state.time_s - event.time_s < _MAX_SNAPSHOT_AGE_S
            ):
                path.write_bytes(snapshots.encode_thumbnail(snapshots.annotate_frame(event, pixels)))


def _generate_usage_warnings(recording: Recording, options: ReplayOptions) -> Iterator[str]:
    if recording.duration_s < options.fusion.flame_confirm_s * options.fusion.time_scale:
        yield f"the input lasts only {recording.duration_s:.1f} s, which may be too short to confirm a fire"
    if any(split_sensor_name(stream)[1] == "gps" for stream in recording.topics) and not options.fusion.enu_frame:
        yield "for latitude and longitude, name a frame that points east, north and up: --set enu_frame=FRAME"
