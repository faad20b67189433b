"""Reads the ground truth, the fire intervals of each input, from a CSV or YAML file."""

import difflib
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fire_common.errors import FireError
from fire_common.io.csv_file import CsvRow, match_column, read_rows
from fire_common.io.files import read_yaml
from fire_common.settings import find_typo_match
from fire_perception.replay.simulated_truth import TrueFire

_COLUMN_PATTERNS = {
    "source": re.compile(r"(source|input|file|bag|video|clip|recording|path)(file|name)?"),
    "start_s": re.compile(r"(fire)?(start|begin|from)(time)?(s|secs?|seconds|h*mmss)?"),
    "end_s": re.compile(r"(fire)?(end|stop|to|until)(time)?(s|secs?|seconds|h*mmss)?"),
}
_TIME_PATTERN = re.compile(r"(?:(?:(\d+):)?(\d+):(?=[0-5]\d))?(\d+\.?\d*(?:e[+-]?\d\d?)?|\.\d+)\s*(?:s|secs?|seconds)?")
_EMPTY_VALUES = ("", "-", "none", "n/a", "na", "null")


@dataclass(frozen=True)
class GroundTruth:
    """The fires that a ground truth file lists, and warnings if it is empty or has unmatched rows."""

    fires: dict[str, list[TrueFire]]  # by source, for each input that the file lists
    warnings: list[str]


def read_truth(path: Path, sources: Sequence[str]) -> GroundTruth:
    """Return the ground truth in `path` for the input paths `sources`.

    The file may identify an input by any trailing part of its path, with or without the file suffix.
    """
    is_yaml = path.suffix.lower() in (".yaml", ".yml", ".json")
    sources_by_name = _index_sources_by_name(sources)
    rows = _read_yaml_rows(path) if is_yaml else _read_csv_rows(path, sources_by_name)
    fires: dict[str, dict[TrueFire, None]] = {}
    unmatched_names: dict[str, None] = {}
    for location, cells in rows:
        name = str(cells.get("source") or "").strip()
        try:
            source, fire = _resolve_source(name, sources_by_name, sources), _parse_fire(cells)
        except FireError as error:
            raise FireError(f"{path}, {location}: {error}") from None
        if source is None:
            unmatched_names[name] = None
        else:
            source_fires = fires.setdefault(source, {})  # an ordered set
            if fire:
                source_fires[fire] = None
    if unmatched_names and not fires:
        first_name = next(iter(unmatched_names))
        close_matches = difflib.get_close_matches(_normalize_name(first_name), sources_by_name, n=1)
        hint = f" Did you mean '{close_matches[0]}'?" if close_matches else ""
        raise FireError(f"{path} names none of the inputs; its first is '{first_name}'.{hint}")
    unlisted_stems = [_normalize_name(Path(source).stem) for source in sources if source not in fires]
    for unmatched_name in unmatched_names:
        if suggestion := find_typo_match(
            _normalize_name(Path(unmatched_name).stem), unlisted_stems, min_similarity=0.85
        ):
            raise FireError(
                f"{path} names '{unmatched_name}', which is not an input. "
                f"Did you mean '{suggestion}'? If not, add a row for that input too"
            )
    warnings = [] if fires else [f"{path} has no rows: list each input, without times if it has no fire"]
    if unmatched_names:
        warnings.append(f"{path} lists sources that are not inputs: {', '.join(list(unmatched_names)[:10])}")
    return GroundTruth(
        {source: sorted(source_fires, key=lambda fire: fire.start_s) for source, source_fires in fires.items()},
        warnings,
    )


def _normalize_name(name: str) -> str:
    """Return `name` in a form that ignores letter case and Unicode normalization, in which file systems differ."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())


def _index_sources_by_name(sources: Sequence[str]) -> dict[str, list[str]]:
    sources_by_name: dict[str, list[str]] = {}
    for source in sources:
        path = Path(_normalize_name(str(Path(source).absolute())))
        path_variants = {path.parts, path.with_suffix("").parts}
        for name in {
            Path(*parts[start_index:]).as_posix() for parts in path_variants for start_index in range(len(parts))
        }:
            sources_by_name.setdefault(name, []).append(source)
    return sources_by_name


def _resolve_source(name: str, sources_by_name: Mapping[str, list[str]], sources: Sequence[str]) -> str | None:
    if not name:
        if len(sources) > 1:
            raise FireError("there are several inputs, so each fire needs a `source`")
        return sources[0]
    path = Path(name.replace("\\", "/"))
    keys = map(_normalize_name, (name, path.as_posix(), str(path.absolute())))
    matches = next((sources_by_name[key] for key in keys if key in sources_by_name), [])
    if len(matches) > 1:
        raise FireError(f"'{name}' could be {' or '.join(matches[:2])}: give more of its path")
    return matches[0] if matches else None


def _parse_fire(cells: Mapping[str, Any]) -> TrueFire | None:
    start_s, end_s = _parse_seconds(cells.get("start_s")), _parse_seconds(cells.get("end_s"))
    if start_s is None and end_s is not None:
        raise FireError("the fire has an end but no start")
    if start_s is not None and end_s is not None and end_s < start_s:
        raise FireError(f"the fire ends at {end_s:g} s, before it starts at {start_s:g} s")
    return None if start_s is None else TrueFire(start_s, end_s)


def _parse_seconds(cell: Any) -> float | None:
    text = str(cell).strip().lower()
    if text in _EMPTY_VALUES:
        return None
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise FireError(f"the comma in '{text}' could mark decimals or thousands: write a point, or leave it out")
    match = _TIME_PATTERN.fullmatch(text.replace(",", ".").removeprefix("+"))
    if not match or len(text) > 40 or (match[2] and math.floor(float(match[3])) > 59):
        raise FireError(f"'{text[:40]}' is not a time from the input's start: write seconds, mm:ss or h:mm:ss")
    return 3600 * int(match[1] or 0) + 60 * int(match[2] or 0) + float(match[3])


def _read_csv_rows(path: Path, sources_by_name: Mapping[str, list[str]]) -> list[CsvRow]:
    def is_comment(cells: list[str]) -> bool:
        """Return whether `cells` are a remark or a disabled row, rather than a source such as `#3 dock`."""
        name = _normalize_name(cells[0].strip().replace("\\", "/"))
        if not name.startswith("#") or name in sources_by_name:
            return False
        has_time = any(_TIME_PATTERN.fullmatch(cell.strip().replace(",", ".")) for cell in cells[1:])
        return not (has_time and name[1:2].isdigit()) or name[1:] in sources_by_name

    return read_rows(path, _COLUMN_PATTERNS, required=("start_s", "end_s"), is_comment=is_comment)


def _read_yaml_rows(path: Path) -> Iterator[CsvRow]:
    content = read_yaml(path, as_text=True)
    if isinstance(content, dict):
        content = {str(key).lower(): value for key, value in content.items()}.get("fires")
    if not isinstance(content, list):
        raise FireError(f"{path} needs a list under `fires:`, each with source, start_s and end_s")
    for entry_number, entry in enumerate(content, 1):
        cells = (
            {match_column(key, _COLUMN_PATTERNS): value for key, value in entry.items()}
            if isinstance(entry, dict)
            else {}
        )
        is_nested = any(isinstance(value, dict | list) for column, value in cells.items() if column)
        # An unknown key (None) may be a misspelled start_s or end_s, so both are then required.
        if is_nested or not cells or (None in cells and not {"start_s", "end_s"} <= cells.keys()):
            raise FireError(f"{path}, fire {entry_number}: expected a source, a start_s and an end_s")
        yield f"fire {entry_number}", {column: value for column, value in cells.items() if column}
