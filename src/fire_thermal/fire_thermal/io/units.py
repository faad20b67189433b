"""Temperature units as files state them."""

import re

import numpy as np

from fire_thermal.radiometry.declaration import declare_celsius
from fire_thermal.radiometry.profiles import PROFILES, SensorProfile

DEGREE_SIGNS = "°º˚\ufffd"  # U+FFFD replaces the degree sign of a file that is not UTF-8
_UNIT_PATTERN = re.compile(
    rf"\b(celsius|centigrade|fahrenheit|kelvin)s?\b|(?:[{DEGREE_SIGNS}]|(?<![a-z])deg(?:rees?)?)[ _.]?([cfk])\b"
    r"|[(\[]([cfk])[)\]]|(?:^|\b(?:units?|in|temp|temperature)[\W_]+)([cfk])$",
    re.IGNORECASE,
)
_PROFILES_BY_INITIAL = {name[0]: PROFILES[name] for name in ("celsius", "fahrenheit", "kelvin")}


def parse_unit(text: str) -> SensorProfile | None:
    """Return the profile of the unit in `text`, such as `Temperature (°F)`, `Unit: K` or `degC`, or None."""
    match = _UNIT_PATTERN.search(text.replace("℃", "°C").replace("℉", "°F").strip(" \t\r\n\"'"))
    return _PROFILES_BY_INITIAL[next(filter(None, match.groups()))[0].lower()] if match else None


def convert_declared_unit(samples: np.ndarray, unit: SensorProfile | None) -> np.ndarray:
    """Return `samples` converted from `unit` to declared °C, or unchanged if `unit` is None."""
    return declare_celsius(unit.convert_to_celsius(samples)) if unit else samples
