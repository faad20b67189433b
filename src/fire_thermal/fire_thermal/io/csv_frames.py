"""Reads temperatures from CSV: one frame per line, as small sensors log them, or one image row per line."""

import csv
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fire_common.errors import FireError
from fire_thermal.io.units import DEGREE_SIGNS, convert_declared_unit, parse_unit
from fire_thermal.radiometry.frame_layout import validate_image_size
from fire_thermal.radiometry.profiles import SensorProfile

_SHAPES_BY_PIXEL_COUNT = {64: (8, 8), 192: (12, 16), 768: (24, 32), 1024: (32, 32), 4800: (60, 80), 19200: (120, 160)}
_FRAME_SHAPES = {*_SHAPES_BY_PIXEL_COUNT.values(), (62, 80), (192, 256), (240, 320), (256, 320), (288, 384), (512, 640)}
_UNAMBIGUOUS_PIXEL_COUNTS = (768, 4800, 19200)  # the others are also widths of images
_MAX_LABEL_COLUMNS = 8
_MIN_WIDTH = 8
_MAX_LINE_LENGTH = 1 << 20
_SUMMARY_LABELS = ("total", "totals", "sum", "mean", "average", "min", "max")  # rows that a spreadsheet adds
_MISSING_VALUE_MARKERS = ("", "nan", "na", "n/a", "#n/a", "null", "none")
_LEADING_ROW_COUNT = 16
_UNIT_SUFFIX = re.compile(rf"(?<=\d) ?(?:[{DEGREE_SIGNS}] ?[CF]|[℃℉K])$")
# A unit beside one of these names is that of a measurement parameter, and may differ from the unit of the pixels.
_PARAMETER_NAME = re.compile(r"ambient|refl|atmos|window|optics|sensor temp|housing|\bair\b|\bta\b", re.IGNORECASE)


@dataclass(frozen=True)
class _CsvRow:
    line_number: int
    text: str
    cells: list[str]
    numbers: list[float | None]  # None for text, NaN for a missing reading

    @property
    def is_data(self) -> bool:
        """Whether the row consists mostly of temperatures, unlike a header or a row of column indices."""
        readings = [number for number in self.numbers if number is not None and not math.isnan(number)]
        return (
            len(readings) >= _MIN_WIDTH
            and len(readings) > self.numbers.count(None)
            and not _is_index_sequence(readings)
        )

    @property
    def is_summary(self) -> bool:
        """Whether the row is a spreadsheet aggregate, such as a total."""
        return bool(self.cells) and self.cells[0].strip(" :").lower() in _SUMMARY_LABELS

    def get_values(self, columns: Sequence[int]) -> list[float]:
        """Return the numbers in `columns`. Raise FireError if one is absent or is text."""
        if len(self.cells) <= (last_column := max(columns)):
            raise FireError(
                f"line {self.line_number} is truncated: it has {len(self.cells)} of {last_column + 1} values"
            )
        values = [self.numbers[column] for column in columns]
        if None in values:
            raise FireError(
                f"line {self.line_number}: '{self.cells[columns[values.index(None)]][:40]}' is not a number"
            )
        return values  # type: ignore[return-value]


def read_csv_frames(path: Path) -> Iterator[np.ndarray]:
    """Yield the frames of the CSV file `path`, detecting its delimiter and layout."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        rows: Iterator[_CsvRow] = (
            row for row in _parse_rows(iter(lambda: file.readline(_MAX_LINE_LENGTH), "")) if not row.is_summary
        )
        columns, stated_units = None, set[SensorProfile]()
        for first_row in rows:
            if first_row.is_data:
                break
            columns = _find_pixel_columns_by_name(first_row) or columns
            stated_units |= _find_stated_units(first_row)
        else:
            raise FireError(f"it holds no rows of {_MIN_WIDTH} or more temperatures")
        leading_rows = [first_row, *itertools.islice(rows, _LEADING_ROW_COUNT)]
        metadata_row_count = 0 if columns else _count_metadata_rows(leading_rows)
        for row in leading_rows[:metadata_row_count]:
            columns = _find_pixel_columns_by_name(row) or columns
            stated_units |= _find_stated_units(row)
        del leading_rows[:metadata_row_count]
        last_cell = leading_rows[0].cells[-1].strip()
        if _UNIT_SUFFIX.search(last_cell):
            stated_units |= set(filter(None, [parse_unit(last_cell.replace("K", " kelvin"))]))
        if len(stated_units) > 1:
            raise FireError(
                f"it states several units: {', '.join(sorted(unit.name for unit in stated_units))}. Keep one"
            )
        unit = next(iter(stated_units), None)
        columns = columns or _infer_pixel_columns([row for row in leading_rows if row.is_data])
        rows = itertools.chain(leading_rows, rows)
        frames = _read_row_per_frame(rows, columns, len(leading_rows[0].cells)) if columns else _read_grid_frames(rows)
        for frame in frames:
            yield convert_declared_unit(frame, unit)


def _find_stated_units(header: _CsvRow) -> set[SensorProfile]:
    """Return the units that `header` states for the pixels, and not for a parameter such as the ambient temperature."""
    fields = [field.strip(" \"'\r\n") for field in re.split(r"[,;\t|]", header.text)]
    units = set()
    for index, field in enumerate(fields):
        has_own_label = re.search(r"(?i)unit|temp", field)
        label = field if has_own_label else " ".join(fields[max(index - 2, 0) : index + 1])
        is_unit_field = "unit" in " ".join(fields[max(index - 1, 0) : index + 1]).lower()
        if len(field) == 1 and field.isascii() and not is_unit_field:  # a column name such as C, F or K
            continue
        if (unit := parse_unit(field)) and not _PARAMETER_NAME.search(field if is_unit_field else label):
            units.add(unit)
    return units


def _count_metadata_rows(rows: list[_CsvRow]) -> int:
    """Return how many of `rows` precede the pixels. Numeric metadata has at most half as many values as a pixel row."""
    row_counts = Counter(len(row.cells) for row in rows if row.is_data)
    pixel_row_width = max(row_counts, key=lambda width: width * row_counts[width])
    return next(index for index, row in enumerate(rows) if row.is_data and 2 * len(row.cells) > pixel_row_width)


def _parse_rows(lines: Iterable[str]) -> Iterator[_CsvRow]:
    for line_number, line in enumerate(lines, 1):
        if "\0" in line or len(line) == _MAX_LINE_LENGTH:
            raise FireError(f"line {line_number} is not UTF-8 text, or is over the limit of 1 MiB")
        delimiter = next((candidate for candidate in "\t;|," if line.count(candidate) >= _MIN_WIDTH - 1), None)
        try:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if delimiter else line.split()
        except csv.Error as error:
            raise FireError(f"line {line_number}: {error}") from None
        while cells and not cells[-1].strip():
            cells.pop()
        yield _CsvRow(line_number, line, cells, [_parse_number(cell) for cell in cells])


def _parse_number(cell: str) -> float | None:
    """Return the value of `cell`: NaN for a missing reading, and None for text."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        text = _UNIT_SUFFIX.sub("", cell.strip(" \t\xa0[]'")).replace("−", "-")
    try:
        return math.nan if text.lower() in _MISSING_VALUE_MARKERS else float(text.replace(",", "."))
    except ValueError:
        return None


def _is_index_sequence(numbers: list[float]) -> bool:
    """Return whether `numbers` are consecutive from 0 or 1, like the column and row indices that pandas writes."""
    return numbers[0] in (0, 1) and all(current - previous == 1 for previous, current in itertools.pairwise(numbers))


def _find_pixel_columns_by_name(header: _CsvRow) -> Sequence[int] | None:
    """Return the columns of `header` named like P000, P001, ... in pixel order, if they form a known frame size."""
    start = 0
    for name_pattern, group in itertools.groupby(re.sub(r"\d+", "#", cell.strip().lower()) for cell in header.cells):
        count = len(list(group))
        if "#" in name_pattern and name_pattern != "#":
            if count in _SHAPES_BY_PIXEL_COUNT:
                numbers = {
                    column: list(map(int, re.findall(r"\d{1,9}", header.cells[column])))
                    for column in range(start, start + count)
                }
                return sorted(numbers, key=numbers.__getitem__) if name_pattern.count("#") == 1 else list(numbers)
            for expected_count in _UNAMBIGUOUS_PIXEL_COUNTS:
                if 0 < expected_count - count <= _MAX_LABEL_COLUMNS:
                    raise FireError(
                        f"line {header.line_number} names {count} pixels, but such a sensor has {expected_count}"
                    )
        start += count
    return None


def _infer_pixel_columns(rows: list[_CsvRow]) -> range | None:
    """Return the pixel columns of headerless `rows`. Only text, time or counter columns may precede them."""
    width = len(rows[0].cells)
    pixel_count = next((count for count in _UNAMBIGUOUS_PIXEL_COUNTS if 0 <= width - count <= _MAX_LABEL_COLUMNS), None)
    if pixel_count is None:
        return None
    for column in range(width - pixel_count):
        numbers = [number for row in rows if (number := row.numbers[column]) is not None]
        if numbers != sorted(numbers):
            raise FireError(f"cannot tell which {pixel_count} of its {width} columns are pixels: name them P0, P1, ...")
    return range(width - pixel_count, width)


def _read_row_per_frame(rows: Iterable[_CsvRow], columns: Sequence[int], width: int) -> Iterator[np.ndarray]:
    """Yield one frame from the `columns` of each data row. `width` is the first data row's cell count."""
    first_column = min(columns)
    max_cell_count = max(width, max(columns) + 1 + _MAX_LABEL_COLUMNS)
    for row in rows:
        if len(row.cells) > max_cell_count:
            raise FireError(f"line {row.line_number} has {len(row.cells)} values, but the first frame has {width}")
        if row.is_data or any(number is not None for number in row.numbers[first_column:][_MIN_WIDTH:]):
            yield np.array(row.get_values(columns)).reshape(_SHAPES_BY_PIXEL_COUNT[len(columns)])


def _read_grid_frames(rows: Iterable[_CsvRow]) -> Iterator[np.ndarray]:
    """Yield frames that have one image row per line.

    A frame ends at a line of text, at a row labeled like `Frame 2`, or at an empty line after a known frame size.
    """
    image: list[np.ndarray] = []
    for row in rows:
        if not row.cells and not (image and (len(image), len(image[0])) in _FRAME_SHAPES):
            continue
        is_text = len(row.cells) < _MIN_WIDTH or row.numbers.count(None) > len(row.cells) / 2
        if image and (is_text or row.cells[0].lower().startswith("frame")):
            yield _build_image(image)
            image = []
        if is_text:
            continue
        if image and len(row.cells) != len(image[0]):
            raise FireError(
                f"line {row.line_number} has {len(row.cells)} values, but the lines above have {len(image[0])}"
            )
        validate_image_size(len(row.cells), len(image) + 1)
        label = row.numbers[0]
        image.append(np.array([math.nan if label is None else label, *row.get_values(range(1, len(row.cells)))]))
    if image:
        yield _build_image(image)


def _build_image(rows: list[np.ndarray]) -> np.ndarray:
    """Stack `rows` into an image, dropping a first column of row labels."""
    if len(rows) < 4:
        raise FireError(
            f"{len(rows)} row(s) of {len(rows[0])} values are neither an image nor frames of a known sensor"
        )
    image = np.array(rows)
    return image[:, 1:] if np.isnan(image[:, 0]).all() or _is_index_sequence(image[:, 0].tolist()) else image
