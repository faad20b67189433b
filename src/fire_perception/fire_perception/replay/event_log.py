"""The file that stores a replay's events, so that `fire tune` can fuse them again without the model."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter

from fire_common.errors import FireError
from fire_perception.pipeline.events import CameraInfoEvent, Event, FrameEvent, TimeJump, TransformEvent

_HEADER_LINE = b'{"format_version": 2}\n'
# Format 1 lacks scene signatures, searched tiles and verifier scores, which are read as their defaults.
_READABLE_HEADER_LINES = (b'{"format_version": 1}\n', _HEADER_LINE)

# Depth images would make the file very large and, like GPS fixes, they only refine positions.
_LoggedEvent = FrameEvent | TimeJump | CameraInfoEvent | TransformEvent
_EVENT_ADAPTER: TypeAdapter[Any] = TypeAdapter(
    Annotated[_LoggedEvent, Field(discriminator="kind")],
    config=ConfigDict(ser_json_inf_nan="constants", ser_json_bytes="base64", val_json_bytes="base64"),
)


@contextmanager
def open_event_log(path: Path) -> Iterator[Callable[[Event], None]]:
    """Create the log at `path` and yield a function that appends one event to it."""
    with gzip.open(path, "wb", compresslevel=1) as file:

        def write_event(event: Event) -> None:
            if isinstance(event, _LoggedEvent):
                file.write(_EVENT_ADAPTER.dump_json(event) + b"\n")

        file.write(_HEADER_LINE)
        yield write_event


def read_event_log(path: Path) -> Iterator[Event]:
    """Yield the events in the log at `path`, in order. Raise FireError if it cannot be read."""
    try:
        with gzip.open(path) as file:
            if file.readline() not in _READABLE_HEADER_LINES:
                raise ValueError
            yield from map(_EVENT_ADAPTER.validate_json, file)
    except (OSError, EOFError, ValueError, zlib.error):
        raise FireError(
            f"{path} is missing, corrupt or of an unsupported format version. Delete {path.parent} and replay again."
        ) from None
