"""The structure of a ROS parameter file."""

from collections.abc import Iterator
from typing import Any

from fire_common.errors import FireError

WILDCARDS = ("*", "**")
_MAX_NESTING_DEPTH = 8


def split_path(path: str) -> tuple[str, ...]:
    """Return the segments of the node name or namespace `path`."""
    return tuple(filter(None, path.split("/")))


def iterate_parameter_maps(
    content: Any, name: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    """Yield the node path and the values of each `ros__parameters` mapping in `content`."""
    if not isinstance(content, dict) or not content or len(name) > _MAX_NESTING_DEPTH:
        location = f" under '{'/'.join(name)}'" if name else ""
        raise FireError(
            f"expected a node's name, then `ros__parameters:` (two underscores), then its settings{location}"
        )
    for key, value in content.items():
        if key == "ros__parameters" and name and isinstance(value, dict | None):
            yield name, value or {}
        else:
            yield from iterate_parameter_maps(value, name + split_path(str(key)))
