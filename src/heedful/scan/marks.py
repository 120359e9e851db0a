"""What a listener says was really there: a log beside the scan, which no scan touches.

A mark names a file and a time, never a row, so it outlives the turns that it was made on.
"""

import hashlib
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, Self

from filelock import FileLock
from pydantic import NonNegativeFloat, ValidationError, model_validator
from pydantic_core import from_json

from heedful.errors import DataError, explain
from heedful.records import Cue, Record
from heedful.scan import given
from heedful.scan.folder import Folder
from heedful.scan.store import Store

Label = Cue | Literal["none", "unsure"]
Stratum = Literal["held", "near", "other"]

LOG = "marks/marks.jsonl"  # in a folder of its own, so as to share no half-written file with a running scan

_DRIFT = 0.5  # seconds by which a rescan may move the start of a turn
_LOCK_SECONDS = 30


class Mark(Record):
    file: str
    start: NonNegativeFloat | None  # None for the whole call
    end: float | None
    cue: Label
    stratum: Stratum | Literal["given"]  # how it was drawn; a given one came from a CSV, and is no sample

    def is_of(self, start: float) -> bool:
        """Whether it is of the turn that starts then."""
        return self.start is not None and self.end is not None and self.start - _DRIFT <= start < self.end

    def replaces(self, earlier: "Mark") -> bool:
        """Given and drawn marks are kept apart, or a list of frauds would thin the random sample."""
        if self.file != earlier.file or (self.stratum == "given") != (earlier.stratum == "given"):
            return False
        if self.start is None or self.end is None or earlier.start is None or earlier.end is None:
            return self.start == earlier.start
        shared = min(self.end, earlier.end) - max(self.start, earlier.start)
        return shared > min(self.end - self.start, earlier.end - earlier.start) / 2

    @model_validator(mode="after")
    def _is_a_span(self) -> Self:
        if (self.start, self.end) != (None, None) and (self.start is None or (self.end or 0) <= self.start):
            raise ValueError("give a start and a later end, or neither")
        return self


class _Line(Mark):
    version: Literal[1]
    at: datetime
    undo: bool = False  # takes back the latest mark of this moment


def read(out: Folder) -> list[Mark]:
    """The marks that stand."""
    histories: dict[str, list[list[_Line]]] = defaultdict(list)  # by file, then by moment
    for number, text in enumerate(_whole_lines(out), 1):
        if not text.strip():
            continue
        try:
            line = _Line.model_validate_json(text)
        except ValidationError as error:
            raise DataError(f"{LOG} in {out.address}, line {number}: {explain(error)}") from error
        own = histories[line.file]
        history = next((each for each in own if each and line.replaces(each[-1])), None)
        if history is None:
            own.append(history := [])
        history[:] = history[:-1] if line.undo else [*history, line]
    latest = (history[-1] for own in histories.values() for history in own if history)
    return [Mark(file=m.file, start=m.start, end=m.end, cue=m.cue, stratum=m.stratum) for m in latest]


def add(out: Folder, marks: Iterable[Mark], undo: bool = False) -> None:
    """The log is written again whole, as an object store cannot append."""
    now = datetime.now(UTC).replace(microsecond=0)
    lines = [_Line(**dict(mark), version=1, at=now, undo=undo) for mark in marks]
    added = [line.model_dump_json(exclude_defaults=True).encode() for line in lines]
    with _alone(out):
        out.write(LOG, b"".join(line + b"\n" for line in (*_whole_lines(out), *added)))


def from_csv(path: Path, store: Store, cue: Label | None = None) -> list[Mark]:
    """Rows that fit no call are warned of. `cue` is for a plain list of calls, or rows that say "fraud"."""
    return [Mark(**row, stratum="given") for row in given.read(path, store, cue)]


def _whole_lines(out: Folder) -> Sequence[bytes]:
    """Without a last line that was cut short, as by a copy that failed."""
    content = out.read(LOG) if out.exists(LOG) else b""
    *lines, last = content.removeprefix(b"\xef\xbb\xbf").split(b"\n")
    try:
        from_json(last)
    except ValueError:
        return lines
    return [*lines, last]


@contextmanager
def _alone(out: Folder) -> Iterator[None]:
    """Against other threads and processes. Those on other machines cannot be seen."""
    name = f"heedful-marks-{hashlib.sha256(out.root.encode()).hexdigest()[:16]}.lock"
    with out.explained("lock", LOG), FileLock(Path(tempfile.gettempdir(), name), _LOCK_SECONDS):
        yield
