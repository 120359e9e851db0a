"""How often scam stories, their innocent look-alikes and ordinary requests are flagged as pressure."""

import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from heedful.csvfile import read_table
from heedful.errors import DataError
from heedful.hearing.pressure import find
from heedful.measure.intervals import rate
from heedful.records import Record

CASES = Path(__file__).with_name("pressure_cases.csv")  # held out: never tune on it
_LABELS = ("story", "innocent")


class Figure(Record):
    label: str  # story, innocent or request
    language: str  # or "all"
    turns: int
    flagged: float
    interval: tuple[float, float]  # 95%
    median_ms: float  # of one core's time
    p99_ms: float


def figures(requests: Path, split: str | None, cases: Path = CASES) -> Iterator[Figure]:
    groups = _cases(cases) | {("request", "en"): _requests(requests, split)}
    find("Load the model before any turn is timed.")
    results = {group: [_timed(text) for text in texts] for group, texts in groups.items()}
    for label in (*_LABELS, "request"):
        languages = sorted(language for other, language in results if other == label)
        if len(languages) > 1:
            yield _figure(label, "all", [turn for language in languages for turn in results[label, language]])
        for language in languages:
            yield _figure(label, language, results[label, language])


def _cases(path: Path) -> dict[tuple[str, str], list[str]]:
    groups = defaultdict(list)
    for line, row in read_table(path, ("label", "language", "text")):
        if (label := row["label"].lower()) not in _LABELS:
            raise DataError(f"{path}, line {line}: the label must be story or innocent")
        groups[label, row["language"].lower()].append(row["text"])
    if not groups:
        raise DataError(f"{path}: no cases")
    return groups


def _requests(path: Path, split: str | None) -> list[str]:
    rows = (row for _, row in read_table(path, ("text",)))
    texts = [row["text"] for row in rows if split is None or row.get("split", "").lower() == split.lower()]
    if not texts:
        raise DataError(f"{path}: no requests" + (f" in the split {split!r}" if split else ""))
    return texts


def _timed(text: str) -> tuple[bool, float]:
    start = time.thread_time()
    return find(text).log_odds > 0, 1000 * (time.thread_time() - start)


def _figure(label: str, language: str, turns: list[tuple[bool, float]]) -> Figure:
    flags, times = zip(*turns, strict=True)
    share = rate(flags, [str(index) for index in range(len(flags))])
    median, slowest = np.quantile(times, [0.5, 0.99]).round(2)
    return Figure(
        label=label,
        language=language,
        turns=share.n,
        flagged=share.value,
        interval=(share.low, share.high),
        median_ms=median,
        p99_ms=slowest,
    )
