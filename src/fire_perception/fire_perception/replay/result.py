"""The stored result of one replayed input."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from fire_common.detections import FLAME, HEAT, SMOKE
from fire_common.errors import FireError
from fire_common.io.files import read_bytes
from fire_perception.fusion.state import IncidentState, Level
from fire_perception.pipeline.events import CameraResult, ThermalResult
from fire_perception.replay.intervals import Interval, compute_covered_duration_s
from fire_perception.replay.outages import Outage
from fire_perception.replay.simulated_truth import SimulatedTruth
from fire_perception.survey.fire_map import BurningArea
from fire_perception.survey.geodesy import Coordinates

RESULT_FILE, EVENTS_FILE, OUTPUT_BAG_DIRECTORY = "result.json", "events.jsonl.gz", "bag"
_MAX_BIN_COUNT = 400


@dataclass
class Timeline:
    """The maximum score or °C per label and time bin. `bin_s` doubles as needed to bound the bin count."""

    bin_s: float = 0.05
    peaks: dict[str, dict[int, float]] = field(default_factory=dict)

    def add_result(self, event: CameraResult | ThermalResult) -> None:
        """Update the maxima with the detections or hotspots of `event`."""
        while event.time_s >= _MAX_BIN_COUNT * self.bin_s:
            self.bin_s *= 2
            self.peaks = {
                label: {index // 2: max(value, bins.get(index ^ 1, 0)) for index, value in bins.items()}
                for label, bins in self.peaks.items()
            }
        if isinstance(event, CameraResult):
            values = {
                label: [detection.score for detection in event.detections if detection.label == label]
                for label in (FLAME, SMOKE)
            }
        else:
            values = {HEAT: [hotspot.peak_c for hotspot in event.scan.hotspots]} if event.scan else {}
        index = int(event.time_s / self.bin_s)
        for label, frame_values in values.items():
            bins = self.peaks.setdefault(label, {})
            bins[index] = round(max([bins.get(index, 0.0), *frame_values]), 2)


class InputResult(BaseModel):
    """The content of result.json. Format 1 lacks the fields that have a default."""

    format_version: Literal[1, 2] = 2
    source: str
    duration_s: float
    frames: dict[str, int]  # by sensor
    topics: dict[str, str]
    warnings: list[str]
    truth: SimulatedTruth | None
    changes: list[IncidentState]
    incidents: list[IncidentState]  # the last state of each incident
    outages: list[Outage]
    blind: list[Interval]
    timeline: Timeline
    observations: dict[str, list[Interval]] = {}  # by incident id: when an open alarm gained evidence
    is_incomplete: bool = False  # the recording is truncated or corrupt
    is_flight: bool = False  # fusion ran with `apply_flight_defaults`
    start_time: datetime | None = None
    flight_path: list[Coordinates] = []
    burning_areas: list[BurningArea] = []
    stills: dict[str, list[str]] | None = None  # for a survey of stills: the files that show each incident, by its id

    @classmethod
    def read(cls, directory: Path) -> "InputResult":
        """Return the result stored in `directory`. Raise FireError if it is invalid."""
        try:
            return cls.model_validate_json(read_bytes(directory / RESULT_FILE))
        except ValidationError:
            raise FireError(
                f"{directory / RESULT_FILE} is corrupt or of an unsupported version: delete its directory"
            ) from None

    @property
    def level(self) -> Level:
        """The highest level of any incident."""
        return max([Level.NONE, *(change.level for change in self.changes)], key=lambda level: level.rank)

    @property
    def blind_s(self) -> float:
        """The total time in which every sensor was blind."""
        return compute_covered_duration_s(self.blind, self.duration_s)

    def get_peak_states(self) -> dict[str, IncidentState]:
        """Return, by incident id, the first state in which each incident had its highest level."""
        peak_states: dict[str, IncidentState] = {}
        for change in self.changes:
            if change.incident not in peak_states or change.level.rank > peak_states[change.incident].level.rank:
                peak_states[change.incident] = change
        return peak_states


def get_snapshot_path(directory: Path, incident_id: str, sensor: str) -> Path:
    """Return the path in `directory` of the image of `incident_id` from `sensor`."""
    return directory / f"{incident_id}-{sensor.replace('/', '-')}.jpg"


def get_events_path(directory: Path, camera: str) -> Path:
    """Return the path in `directory` of the event log of `camera`, which is "" for a single camera."""
    return directory / (f"{camera}-{EVENTS_FILE}" if camera else EVENTS_FILE)
