"""Non-blocking standard output for a live run, which must continue if the pipe's reader stalls or exits."""

import contextlib
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fire_perception.fusion.state import IncidentState

_MAX_QUEUED_LINES = 1000


def format_incident(state: "IncidentState") -> str:
    """Return `state` as one line: level, short id, evidence, reason and position."""
    camera = state.sensor.rpartition("/")[0]
    sentences = [
        state.reason,
        f"Seen by {camera}." if camera else "",
        "At ({:.1f}, {:.1f}, {:.1f}) m.".format(*state.position) if state.position else "",
        "Acknowledged." if state.acknowledged else "",
    ]
    description = " ".join(filter(None, sentences))
    return f"{state.level.upper():8}{state.incident[:8]}  {'+'.join(state.evidence):17} {description}"


@contextlib.contextmanager
def open_line_printer() -> Iterator[Callable[[str], None]]:
    """Yield a `print` that never blocks or raises. Lines are dropped if the pipe is closed or stays full."""
    lines: queue.Queue[str] = queue.Queue(_MAX_QUEUED_LINES)

    def enqueue_line(line: str) -> None:
        with contextlib.suppress(queue.Full):
            lines.put_nowait(line)

    def write_lines() -> None:
        # This bypasses sys.stdout, because a blocked write would hold its lock and prevent the exit.
        with contextlib.suppress(OSError), open(sys.stdout.fileno(), "wb", 0, closefd=False) as output:
            for line in iter(lines.get, ""):
                output.write(f"{line}\n".encode())

    thread = threading.Thread(target=write_lines, name="printer", daemon=True)
    thread.start()
    try:
        yield enqueue_line
    finally:
        enqueue_line("")
        thread.join(0.2)
