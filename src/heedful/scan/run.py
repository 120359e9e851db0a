"""A whole scan, from listing the archive to writing the report."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from itertools import chain

from filelock import Timeout
from pyarrow import fs

from heedful.errors import DataError
from heedful.hearing import words
from heedful.records import Record
from heedful.scan import actions
from heedful.scan.collect import Tally, collect
from heedful.scan.folder import Folder
from heedful.scan.plan import Plan
from heedful.scan.report import Report
from heedful.scan.runners import Runner, unless_all_crash
from heedful.scan.sheets import GONE, as_csv
from heedful.scan.store import Store
from heedful.scan.worker import Result, Scan, hear_batch

Watch = Callable[[int], AbstractContextManager[Callable[[Result], None]]]  # given the bytes to hear


class Outcome(Record):
    heard: int  # files, in this run
    unchanged: int
    broken: int
    not_audio: int
    hidden_folders: int
    gone: int  # heard before, and no longer in the archive; their rows stay
    audio_seconds: float
    seconds: float
    calls: int  # in the whole output
    turns: int
    held: int
    held_rate: float
    warnings: int  # calls that have one
    limits: list[str]  # what the policy asks that the scan cannot answer


def run(
    scan: Scan, out: Folder, runner: Runner, watch: Watch, done: list[actions.Action] | None, restart: bool
) -> tuple[Outcome, actions.Joined | None]:
    source, store, began = Folder(scan.source), Store(out), time.monotonic()
    if source.info("").type != fs.FileType.Directory:
        raise DataError(f"{source.address}: not a folder")
    if out.is_local and out.info("").type == fs.FileType.File:
        raise DataError(f"--out must be a folder, and {out.address} is a file")
    if source.root == out.root:
        raise DataError("--out must be a different folder from the archive")
    if scan.recogniser:
        words.require_language(scan.recogniser, scan.language)  # fetched once here, and not by every worker
    with _alone(out), tempfile.TemporaryFile("w+") as scratch:
        store.begin(scan, restart)
        plan = Plan(source, store, scratch)
        with (
            watch(plan.bytes) as on_result,
            closing(runner(partial(hear_batch, scan), plan.batches())) as results,
        ):
            heard = unless_all_crash(results) if plan.files else ()
            tally = collect(chain([plan.unlisted], heard), store, on_result)
        seconds = time.monotonic() - began
        out.write("errors.csv", as_csv(("file", "error"), sorted(tally.broken)))
        out.write("skipped.csv", as_csv(("file", "why"), sorted(_skipped(plan, tally))))
        if not (report := Report(store, scan, scan.policy, done)).summary.calls:
            raise DataError(f"{source.address}: no recording in it could be heard")
        out.remove("overridden.csv")  # an earlier run's would be out of date
        for name, content in (report.sheets() | {"report.html": report.page()}).items():
            out.write(name, content)
    summary, hidden_folders = report.summary, sum(name.endswith("/") for name in plan.hidden)
    outcome = Outcome(
        heard=tally.heard,
        unchanged=plan.unchanged,
        broken=len(tally.broken),
        not_audio=len(tally.not_audio) + len(plan.hidden) - hidden_folders,
        hidden_folders=hidden_folders,
        gone=len(plan.gone),
        audio_seconds=round(tally.audio_seconds, 1),
        seconds=round(seconds, 1),
        calls=summary.calls,
        turns=summary.turns,
        held=len(summary.held),
        held_rate=round(len(summary.held) / summary.calls, 4),
        warnings=summary.warnings,
        limits=report.limits,
    )
    return outcome, report.joined


def _skipped(plan: Plan, tally: Tally) -> Iterator[tuple[str, str]]:
    yield from ((name, "not audio") for name in tally.not_audio)
    yield from ((name, "hidden by a dot, and not opened") for name in plan.hidden)
    yield from ((name, GONE) for name in plan.gone)


@contextmanager
def _alone(out: Folder) -> Iterator[None]:
    """Two scans into one output would each hear everything."""
    try:
        with out.lock("scan", wait_seconds=0):
            yield
    except Timeout:
        raise DataError(f"another scan is writing to {out.address}") from None
    except OSError as error:
        raise DataError(f"cannot write in {tempfile.gettempdir()}: {error.strerror}") from error
