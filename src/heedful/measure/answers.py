"""How often each kind of answer clears a question, in writing and through the recogniser."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from heedful.audio import degrade
from heedful.call import Call
from heedful.csvfile import read_table
from heedful.errors import DataError
from heedful.guard import answers, language
from heedful.guard.action import Action
from heedful.guard.policy import Policy
from heedful.measure.manifest import Clip, read_audio
from heedful.records import RATE, Answer, Audio, Record

_TOOL, _ARGUMENTS = "approve_transfer", {"amount": 8400}


class Figure(Record):
    label: str
    answers: int
    cleared: float  # the share that would let the action run
    read_as: dict[Answer, int]
    p99_ms: float | None = None  # to read one answer


def written(path: Path, split: str | None) -> Iterator[Figure]:
    """Each is read as an answer to the banking preset's question."""
    action, english = Action.of(Policy.load("banking"), _TOOL, _ARGUMENTS), language.load()
    read, seconds = defaultdict[str, Counter[Answer]](Counter), defaultdict[str, list[float]](list)
    for _, row in read_table(path, ("label", "answer")):
        if split is None or row.get("split", "").lower() == split.lower():
            label, start = row["label"].lower(), time.perf_counter()
            read[label][answers.read(row["answer"], action, english)] += 1
            seconds[label].append(time.perf_counter() - start)
    if not read:
        raise DataError(f"{path}: no answers" + (f" in the split {split!r}" if split else ""))
    for label, counts in sorted(read.items()):
        slowest = float(np.percentile(seconds[label], 99))
        yield _figure(label, counts, counts["yes"]).model_copy(update={"p99_ms": round(1000 * slowest, 2)})


def spoken(clip: Clip, recogniser: str) -> tuple[Answer, bool]:
    """The clip answers a real question by telephone: how it was read, and whether the action may then run."""
    call = Call("banking", recogniser=recogniser)
    call.check(_TOOL, _ARGUMENTS)  # held, since nothing has been heard
    turn = call.hear(Audio(degrade.telephone(read_audio(clip.path)), RATE))
    return turn.answer or "unclear", call.preview(_TOOL, _ARGUMENTS).allowed


def by_words(clips: list[Clip], results: list[tuple[Answer, bool]]) -> Iterator[Figure]:
    groups = defaultdict(list)
    for clip, result in zip(clips, results, strict=True):
        groups[f'"{clip.text.lower()}", {clip.label}'].append(result)
    for label, group in sorted(groups.items()):
        yield _figure(label, Counter(answer for answer, _ in group), sum(cleared for _, cleared in group))


def _figure(label: str, counts: Counter[Answer], cleared: int) -> Figure:
    return Figure(
        label=label, answers=counts.total(), cleared=round(cleared / counts.total(), 4), read_as=dict(counts)
    )
