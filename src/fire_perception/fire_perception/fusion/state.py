"""The incident states and the status that fusion reports. `fire_msgs` documents the fields."""

from dataclasses import asdict, dataclass
from typing import Any

from fire_common.boxes import Box
from fire_common.enums import StringEnum
from fire_common.health import HealthState, SensorHealth


class Level(StringEnum):
    """The level of an incident. `NONE` is the status level without incidents, and that of an unpublished incident."""

    NONE = "none"
    WATCH = "watch"
    WARNING = "warning"
    ALARM = "alarm"
    CLEARED = "cleared"

    @property
    def rank(self) -> int:
        """The urgency, from 0 to 3. Levels themselves compare as strings, so order them by this."""
        return _RANKS.get(self, 0)


_RANKS = {Level.WATCH: 1, Level.WARNING: 2, Level.ALARM: 3}

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class IncidentState:
    """An incident at one moment, with times on fusion's clock. The field names are keys of stored formats."""

    incident: str
    sequence: int
    level: Level
    evidence: tuple[str, ...]
    reason: str
    time_s: float
    first_seen_s: float
    last_seen_s: float
    sensor: str
    box: Box
    score: float = 0.0
    peak_c: float | None = None
    acknowledged: bool = False
    merged_into: str = ""
    bearing_origin: Vector | None = None
    bearing: Vector | None = None
    position: Vector | None = None
    position_covariance: tuple[float, ...] | None = None
    radius_m: float = 0.0
    latitude: float | None = None
    longitude: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of a line of `alarms.jsonl`, without `source`, as JSON-serializable values."""
        fields = {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}
        return {"time_s": 0} | fields | {"time_s": round(self.time_s, 3), "level": self.level.value}


@dataclass(frozen=True)
class Status:
    """The overall health and level, with the open incidents in descending order of urgency."""

    state: HealthState
    level: Level
    detail: str
    incidents: tuple[IncidentState, ...]
    sensors: tuple[SensorHealth, ...]
