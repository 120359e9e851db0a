"""The lists that a scan keeps for a spreadsheet, which would run a cell that starts like a formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from heedful.scan.folder import Folder

Reasons = list[tuple[str, str]]  # files, each with what became of it

GONE = "gone from the archive, but heard earlier and still counted"

_FORMULA = r"(?=\s*[=+\-@])"


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(header)
    for row in rows:
        writer.writerow(f"'{cell}" if re.match(_FORMULA, str(cell)) else cell for cell in row)
    return text.getvalue().encode("utf-8-sig", errors="replace")


def read_reasons(folder: Folder, name: str) -> Reasons | None:
    """None if it is not there, or has been saved over in another shape."""
    if folder.exists(name):
        text = folder.read(name).decode("utf-8-sig", errors="replace")
        with suppress(csv.Error, ValueError):
            rows = filter(None, csv.reader(io.StringIO(text, newline="")))
            return [(re.sub(f"^'{_FORMULA}", "", file), why) for file, why in rows][1:]
    return None
