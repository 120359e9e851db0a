"""What a listener says was really there. Marks lie beside the scan, and no scan touches them.

A mark names a file and a time, never a row, so it outlives the turn that it was made on.
"""

import codecs
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, Self

from pydantic import NonNegativeFloat, ValidationError, model_validator

from heedful.errors import DataError, explain
from heedful.records import Cue, Record
from heedful.scan import given
from heedful.scan.folder import Folder
from heedful.scan.store import Store

Label = Cue | Literal["none", "unsure"]
Stratum = Literal["held", "near", "other"]

# Kept apart, so that a list of frauds never displaces the random sample, and can be deleted alone.
DRAWN, GIVEN = "marks/drawn.jsonl", "marks/given.jsonl"
MAX_MARKS = 100_000  # in each

_LOCK_SECONDS = 30


class Mark(Record):
    version: Literal[1] = 1
    file: str
    start: NonNegativeFloat | None  # None for the whole call
    end: float | None
    cue: Label
    stratum: Stratum | Literal["given"]  # how it was drawn; a given one came from a CSV, and is no sample

    def overlaps(self, other: "Mark") -> bool:
        """Whether the two are of one moment. A rescan may move the edges of a turn a little."""
        if self.start is None or self.end is None or other.start is None or other.end is None:
            return (self.file, self.start) == (other.file, other.start)
        shared = min(self.end, other.end) - max(self.start, other.start)
        return self.file == other.file and shared > min(self.end - self.start, other.end - other.start) / 2

    @model_validator(mode="after")
    def _is_a_span(self) -> Self:
        if (self.start, self.end) != (None, None) and (self.start is None or (self.end or 0) <= self.start):
            raise ValueError("give a start and a later end, or neither")
        return self


def read(out: Folder, names: Sequence[str] = (DRAWN, GIVEN)) -> list[Mark]:
    """Each file's marks, in the order in which they were made."""
    marks = []
    for name in filter(out.exists, names):
        for number, line in enumerate(out.read(name).removeprefix(codecs.BOM_UTF8).splitlines(), 1):
            try:
                marks += [Mark.model_validate_json(line)] if line.strip() else []
            except ValidationError as error:
                raise DataError(f"{name} in {out.address}, line {number}: {explain(error)}") from error
    return marks


def from_csv(path: Path, store: Store, cue: Label | None = None) -> list[Mark]:
    """Rows that fit no call are warned of. `cue` is for a plain list of calls, or rows that say "fraud"."""
    return [Mark(**row, stratum="given") for row in given.read(path, store, cue, MAX_MARKS)]


def add(out: Folder, name: str, new: Sequence[Mark]) -> None:
    """Each takes the place of any that the file held for its moment."""
    by_file = defaultdict(list)
    for mark in new:
        by_file[mark.file].append(mark)
    with _editing(out, name) as marks:
        kept = [mark for mark in marks if not any(map(mark.overlaps, by_file.get(mark.file, ())))]
        marks[:] = [*kept, *dict.fromkeys(new)]
        if len(marks) > MAX_MARKS:
            raise DataError(f"{name} would hold over {MAX_MARKS:,} marks, which is the limit")


def remove(out: Folder, name: str, file: str, start: float | None) -> None:
    with _editing(out, name) as marks:
        marks[:] = [mark for mark in marks if (mark.file, mark.start) != (file, start)]


@contextmanager
def _editing(out: Folder, name: str) -> Iterator[list[Mark]]:
    """The file is written again whole, as an object store cannot append."""
    with out.explained("lock", name), out.lock("marks", _LOCK_SECONDS):
        marks = read(out, [name])
        yield marks
        out.write(name, "".join(f"{mark.model_dump_json()}\n" for mark in marks).encode())
