"""The format of an event, as JSON for programs and as text for people."""

import json
import math
import uuid
from dataclasses import asdict
from datetime import datetime, timezone
from typing import Any

from fire_perception.fusion.state import IncidentState, Status

Event = dict[str, Any]
FORMAT_VERSION = 1
_MAP_URL = "https://www.openstreetmap.org/?mlat={0:.6f}&mlon={1:.6f}#map=18/{0:.6f}/{1:.6f}"


def encode_json(value: Any) -> str:
    """Return `value` as strict JSON, in which NaN and the infinities are null."""

    def replace_non_finite(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: replace_non_finite(element) for key, element in item.items()}
        if isinstance(item, list | tuple):
            return [replace_non_finite(element) for element in item]
        return None if isinstance(item, float) and not math.isfinite(item) else item

    return json.dumps(replace_non_finite(value), allow_nan=False)


def get_status_fields(status: Status) -> dict[str, Any]:
    """Return the JSON fields of `status`, with the names of `fire_msgs/FireStatus`."""
    return asdict(status) | {"incidents": [state.to_dict() for state in status.incidents]}


def format_current_time() -> str:
    """Return the current UTC time in RFC 3339 format."""
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds")


def build_event(event_type: str, robot_id: str, *, is_page: bool, **fields: Any) -> Event:
    """Return an event with `fields`. The fields that every event has are null unless given."""
    return {
        "format_version": FORMAT_VERSION,
        "event": event_type,
        "event_id": str(uuid.uuid4()),
        "robot_id": robot_id,
        "time": format_current_time(),
        "page": is_page,
        **dict.fromkeys(("incident", "sequence", "level", "reason", "map_url", "snapshot")),
        **fields,
    }


def build_incident_event(event_type: str, robot_id: str, state: IncidentState, *, is_page: bool) -> Event:
    """Return an event with the whole of `state`, and a map link if it has coordinates."""
    has_coordinates = all(value is not None and math.isfinite(value) for value in (state.latitude, state.longitude))
    map_url = _MAP_URL.format(state.latitude, state.longitude) if has_coordinates else None
    return build_event(event_type, robot_id, is_page=is_page, map_url=map_url, **state.to_dict())


def format_page(event: Event) -> tuple[str, str]:
    """Return the title and the plain-text body of a message about `event`."""
    if event["incident"]:
        subject = (
            f"{'Reminder, not acknowledged: ' if event['event'] == 'reminder' else ''}FIRE {event['level'].upper()}"
        )
    else:
        subject = f"Fire detection is {event['state']}" if event["event"] == "health" else "Test, no fire"
    position = event.get("position")
    lines = [
        event["reason"],
        "Position: ({:.1f}, {:.1f}, {:.1f}) m".format(*position) if position and None not in position else "",
        event["map_url"],
        f"Incident {event['incident'][:8]}, sensor {event['sensor']}" if event["incident"] else "",
        f"Time: {event['time']}",
    ]
    return " ".join(f"{subject} ({event['robot_id']})".split()), "\n".join(filter(None, lines))
