"""The report, made a part at a time, so that neither it nor its making grows with the archive."""

import csv
import heapq
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
from jinja2 import Environment, PackageLoader, StrictUndefined

from heedful.records import CUES
from heedful.report.timeline import clock
from heedful.scan.actions import Joined
from heedful.scan.folder import Folder
from heedful.scan.store import Store
from heedful.scan.worker import Row, Scan

THRESHOLDS = np.arange(30, 100, 5) / 100
CALLS_SHOWN, ROWS_SHOWN, TURNS_DRAWN = 25, 200, 300


@dataclass
class Summary:
    calls: int = 0
    turns: int = 0
    hours: float = 0.0
    held: int = 0
    over: dict[str, int] = field(default_factory=dict)  # calls over each cue's threshold
    curves: dict[str, list[int]] = field(default_factory=dict)  # the same, at each of THRESHOLDS
    strongest: list[Row] = field(default_factory=list)


def summarise(store: Store, scan: Scan) -> Summary:
    policy, summary = scan.policy, Summary()
    over, curves = np.zeros(len(CUES), int), np.zeros((len(CUES) + 1, len(THRESHOLDS)), int)
    for part in store.parts():
        calls = store.read("calls", part)
        peaks = np.array([calls[cue].to_numpy() for cue in CUES])  # (cues, calls)
        holding = peaks[[CUES.index(cue) for cue in policy.cues]].max(axis=0, initial=0)
        over += (peaks > [[policy.threshold(cue)] for cue in CUES]).sum(axis=1)
        curves += (np.vstack([peaks, holding])[..., None] > THRESHOLDS).sum(axis=1)
        held = calls.filter(calls["held"]).sort_by([("concern", "descending"), ("file", "ascending")])
        summary.calls, summary.held = summary.calls + len(calls), summary.held + len(held)
        summary.turns += int(calls["turns"].to_numpy().sum())
        summary.hours += float(calls["end"].to_numpy().sum()) / 3600
        contenders = summary.strongest + [row | {"part": part} for row in held[:CALLS_SHOWN].to_pylist()]
        summary.strongest = heapq.nsmallest(
            CALLS_SHOWN, contenders, lambda row: (-row["concern"], row["file"])
        )
    summary.over = dict(zip(CUES, over.tolist(), strict=True))
    summary.curves = dict(zip((*CUES, "held"), curves.tolist(), strict=True))
    return summary


def render(
    store: Store, scan: Scan, summary: Summary, broken: Sequence[tuple[str, str]], joined: Joined | None
) -> str:
    pages = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    pages.filters["clock"] = clock
    source = Folder(scan.source)
    return pages.get_template("report.html").render(
        scan=scan,
        summary=summary,
        thresholds=THRESHOLDS.tolist(),
        calls=[_drawn(store, source, call) for call in summary.strongest],
        broken=broken,
        joined=joined,
        rows_shown=ROWS_SHOWN,
    )


def _drawn(store: Store, source: Folder, call: Row) -> Row:
    """The page points at a recording, and holds no copy of it."""
    table = store.read(
        "turns", call["part"], ["file", "start", "end", "concern", "text", "description", "held_tools"]
    )
    turns = table.filter(pc.equal(table["file"], call["file"])).to_pylist()
    return call | {
        "turn": next(turn for turn in turns if turn["start"] == call["moment"]),
        "timeline": heapq.nlargest(TURNS_DRAWN, turns, lambda turn: turn["concern"]),
        "link": Path(source.path(call["file"])).as_uri() if source.is_local else None,
    }


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """For a spreadsheet, which would run a cell that starts like a formula."""
    writer = csv.writer(text := io.StringIO())
    writer.writerow(header)
    for row in rows:
        writer.writerow(f"'{cell}" if str(cell).lstrip().startswith(tuple("=+-@")) else cell for cell in row)
    return text.getvalue().encode("utf-8-sig", errors="replace")
