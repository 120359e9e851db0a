"""Examples from the marks on a scan. Only the turns that matter are heard again."""

import random
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

import pyarrow.compute as pc

from heedful.errors import AudioError, DataError
from heedful.hearing.reading import measure
from heedful.learn.examples import Example, Label, Said
from heedful.records import Cue
from heedful.scan.marks import Mark
from heedful.scan.queue import Queue
from heedful.scan.recordings import moments
from heedful.scan.store import Store
from heedful.scan.worker import Scan

PRESUMED = 300  # unmarked calls that stand in, when no mark says "none"
# A correction can make another turn a call's strongest, so more than one is heard, as far as these allow.
_TURNS_IN_ALL, _TURNS_AT_LEAST = 1500, 2


class _Turn(NamedTuple):
    start: float
    end: float
    concern: float
    text: str


class _Wanted(NamedTuple):
    label: Label
    weight: float
    turns: list[_Turn]


def jobs(
    store: Store, scan: Scan, marks: Sequence[Mark], cues: Collection[Cue]
) -> list[Callable[[], list[Example]]]:
    """One for each file with a mark that is "none" or one of the cues."""
    marks = [*marks, *_presumed(store, marks)]
    turns, weights = _turns(store, {mark.file for mark in marks}), _weights(Queue(store), marks)
    with_cue = {mark.file for mark in marks if mark.cue not in ("none", "unsure")}
    unused = Counter(mark.cue for mark in marks if mark.cue not in (*cues, "none", "unsure"))
    for cue, count in unused.items():
        why = "it is found in the words" if cue == "pressure" else "the policy holds no tool on it"
        warnings.warn(f"the marks of {cue} ({count}) are left out: {why}", stacklevel=1)
    marks = [mark for mark in marks if mark.cue in (*cues, "none")]
    most = max(_TURNS_IN_ALL // max(len(marks), 1), _TURNS_AT_LEAST)
    wanted = defaultdict(list)
    for mark in marks:
        own = turns[mark.file]
        # The queue plays a call's strongest turn, so "none" there speaks for the call.
        speaks_for_call = mark.cue == "none" and mark.stratum != "given" and mark.file not in with_cue
        if mark.start is not None and mark.end is not None and not speaks_for_call:
            own = [turn for turn in own if _overlap(turn, mark.start, mark.end) > 0.5]
        if own := sorted(sorted(own, key=lambda turn: -turn.concern)[:most]):
            assert mark.cue != "unsure"
            wanted[mark.file].append(_Wanted(mark.cue, weights[mark.stratum], own))
    if lost := len(marks) - sum(map(len, wanted.values())):
        warnings.warn(f"{lost} marks are left out: the scan has no turn at their time", stacklevel=1)
    return [partial(_hear, scan, file, own) for file, own in wanted.items()]


def _weights(queue: Queue, marks: Sequence[Mark]) -> dict[str, float]:
    """The queue draws as many held calls as others, though far fewer are held. This undoes that."""
    sizes, counts = queue.sizes(), Counter(mark.stratum for mark in marks if mark.cue != "unsure")
    drawn = {
        str(stratum): max(size / counts[stratum], 1) for stratum, size in sizes.items() if counts[stratum]
    }
    if drawn and (unseen := sum(size for stratum, size in sizes.items() if not counts[stratum])):
        warnings.warn(
            f"the figures leave out {unseen:,} calls, since no call in their stratum is marked", stacklevel=1
        )
    now = {mark: queue.find(mark.file) for mark in marks if mark.stratum != "given"}
    if moved := sum(bool(call and call.stratum != mark.stratum) for mark, call in now.items()):
        warnings.warn(f"{moved} marks were drawn from an earlier scan, so the rates may be off", stacklevel=1)
    return drawn | {"given": 1.0}


def _presumed(store: Store, marks: Sequence[Mark]) -> list[Mark]:
    """A list of frauds names no ordinary call, so a sample of the calls that are not on it stands in."""
    if any(mark.cue == "none" or mark.stratum != "given" for mark in marks):
        return []
    files: set[str] = set()
    for part in store.parts():
        calls = store.read("calls", part, ["file", "turns"])
        files.update(calls.filter(pc.field("turns") > 0)["file"].to_pylist())
    others = sorted(files - {mark.file for mark in marks})
    drawn = random.Random(0).sample(others, min(len(others), PRESUMED))
    warnings.warn(f'no mark says "none", so {len(drawn)} unmarked calls are taken as ordinary', stacklevel=1)
    return [Mark(file=file, start=None, end=None, cue="none", stratum="given") for file in drawn]


def _turns(store: Store, files: Collection[str]) -> dict[str, list[_Turn]]:
    turns = defaultdict(list)
    for part in store.parts():
        for row in store.read("turns", part, ["file", *_Turn._fields], files).to_pylist():
            if row["end"] > row["start"]:
                turns[row.pop("file")].append(_Turn(**row))
    return turns


def _overlap(turn: _Turn, start: float, end: float) -> float:
    """As a share of the shorter."""
    return (min(turn.end, end) - max(turn.start, start)) / min(turn.end - turn.start, end - start)


def _hear(scan: Scan, file: str, wanted: list[_Wanted]) -> list[Example]:
    turns = sorted({turn for each in wanted for turn in each.turns})
    try:
        samples = moments(scan.source, file, scan.channel, [(turn.start, turn.end) for turn in turns])
    except (AudioError, DataError) as error:
        warnings.warn(f"{file}: skipped: {error}", stacklevel=1)
        return []
    said = {turn: Said(measure(own), turn.text) for turn, own in zip(turns, samples, strict=True)}
    return [Example(file, each.label, [said[turn] for turn in each.turns], each.weight) for each in wanted]
