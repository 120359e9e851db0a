"""A CSV file as a spreadsheet really saves it."""

import csv
import io
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from heedful.errors import DataError

MAX_BYTES = 200_000_000
_SEPARATORS = ",;\t|"
_TITLE_LINES = 20  # how far down the header may be


def read_table(path: Path, required: tuple[str, ...]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that is not empty, with its line number. Column names are in lower case."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise DataError(f"{path}: larger than {MAX_BYTES:,} bytes")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DataError(f"{path}: cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8'") from error
    try:
        yield from _rows(path, text, required)
    except csv.Error as error:
        raise DataError(f"{path}: not readable as CSV: {error}") from error


def _rows(path: Path, text: str, required: tuple[str, ...]) -> Iterator[tuple[int, dict[str, str]]]:
    lines = io.StringIO(text).readlines()
    if not (found := _find_header(lines, required)):
        raise DataError(f"{path}: no header with the columns {', '.join(required)}")
    above, separator, header = found
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise DataError(f"{path}: the column {twice[0]!r} appears twice")
    reader = csv.reader(lines[above + 1 :], delimiter=separator, skipinitialspace=True)
    for cells in reader:
        number, values = above + 1 + reader.line_num, [cell.strip() for cell in cells]
        if any(values[len(header) :]):
            raise DataError(f"{path}, line {number}: more cells than the header has columns")
        if any(values) and [value.lower() for value in values] != header:
            yield number, dict(zip(header, values + [""] * len(header), strict=False))


def _find_header(lines: list[str], required: tuple[str, ...]) -> tuple[int, str, list[str]] | None:
    for (index, line), separator in product(enumerate(lines[:_TITLE_LINES]), _SEPARATORS):
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        header = [cell.strip().lower() for cell in cells]
        if set(required) <= set(header):
            return index, separator, header
    return None
