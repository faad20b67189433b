"""Reads small CSV files with any common delimiter, title rows, empty rows and comments."""

import csv
import io
import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from fire_common.errors import FireError
from fire_common.io.files import read_bytes

# By column name: a pattern for its headings, after they are reduced to lower-case letters and digits.
ColumnPatterns = Mapping[str, re.Pattern[str]]
CsvRow = tuple[str, dict[str, Any]]  # its location, such as "line 3", and its cells by column name


def match_column(heading: Any, columns: ColumnPatterns) -> str | None:
    """Return the name of the entry of `columns` whose pattern matches `heading`, or None."""
    normalized = re.sub(r"[\W_]", "", str(heading).lower())
    return next((name for name, pattern in columns.items() if pattern.fullmatch(normalized)), None)


def read_rows(
    path: Path,
    columns: ColumnPatterns,
    required: Collection[str],
    max_mib: int = 1,
    is_comment: Callable[[list[str]], bool] = lambda cells: cells[0].startswith("#"),
) -> list[CsvRow]:
    """Return the data rows of `path`, below the first row that has each `required` column exactly once.

    Cells outside `columns` are omitted, as are rows for whose cells `is_comment` is true.
    Raise FireError if the file is malformed or larger than `max_mib`.
    """
    try:
        text = read_bytes(path, max_mib).decode("utf-8-sig")
        for delimiter in ",;\t|":
            reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
            for headings in reader:  # rows above the header are skipped
                names = [match_column(heading, columns) for heading in headings]
                if all(names.count(name) == 1 for name in required):
                    min_cell_count = 1 + min(map(names.index, required))
                    return [
                        _parse_row(path, reader.line_num, names, cells, min_cell_count)
                        for cells in reader
                        if "".join(cells).strip() and not is_comment(cells) and cells != headings
                    ]
    except UnicodeDecodeError:
        raise FireError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None
    except csv.Error as error:
        raise FireError(f"{path} is not a CSV file: {error}") from None
    raise FireError(f"{path} has no header row with the columns {', '.join(columns)}")


def _parse_row(path: Path, line_number: int, names: list[str | None], cells: list[str], min_cell_count: int) -> CsvRow:
    if "".join(cells[len(names) :]).strip():
        raise FireError(f"{path}, line {line_number}: it has more cells than the header. Is a decimal comma unquoted?")
    if len(cells) < min_cell_count:
        raise FireError(
            f"{path}, line {line_number}: it has fewer cells than the header ({len(cells)} of {len(names)}). "
            "Complete or delete the row"
        )
    return f"line {line_number}", {name: cell for name, cell in zip(names, cells, strict=False) if name}
