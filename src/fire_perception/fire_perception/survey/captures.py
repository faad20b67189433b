"""Groups the stills of a memory card into captures: the color and thermal files of one shutter release."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

_SENSOR_WORDS = "ir|rgb|thermal|visible|visual|colou?r|palette|celsius|wide|zoom"
_SENSOR_SUFFIX = re.compile(rf"([_ .-](?:[rstvwz]|{_SENSOR_WORDS}|jpe?g))+$")
_SENSOR_PREFIX = re.compile(rf"^(?:irx|max|{_SENSOR_WORDS})[_-]")  # Autel writes IRX_0001 and MAX_0001
_SENSOR_DIRECTORY = re.compile(rf"(?<![a-z])(?:{_SENSOR_WORDS}|tiff?s?|jpe?gs?|raw|corrected fov)(?![a-z])|[_ -]")
# The lenses of one capture share its number, but their times may differ by a second.
_DJI_MINUTES_AND_SECONDS = re.compile(r"(?<=^dji_\d{10})\d{4}(?=_\d{4})")
_PALETTE_NAME = re.compile(r"[_ .-](?:t|ir|thermal|palette)$|^(?:irx|ir|thermal)[_-]")


def group_captures(paths: Iterable[Path]) -> list[list[Path]]:
    """Return `paths` grouped by name and directory, ignoring the parts that name a sensor or a format."""
    captures = defaultdict(list)
    for path in paths:
        name = _SENSOR_PREFIX.sub("", _SENSOR_SUFFIX.sub("", _DJI_MINUTES_AND_SECONDS.sub("", path.stem.lower())))
        directory = tuple(filter(None, (_SENSOR_DIRECTORY.sub("", part.lower()) for part in path.parent.parts)))
        captures[directory, name].append(path)
    return list(captures.values())


def has_thermal_name(path: Path) -> bool:
    """Return whether the name of `path` marks it as a thermal camera's image."""
    return _PALETTE_NAME.search(path.stem.lower()) is not None
