"""A whole scan, from listing the archive to writing the report."""

import hashlib
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path

from filelock import FileLock, Timeout
from pyarrow import fs

from heedful.errors import DataError
from heedful.hearing import words
from heedful.records import Record
from heedful.scan import actions, report
from heedful.scan.collect import collect
from heedful.scan.folder import Folder
from heedful.scan.plan import Plan
from heedful.scan.runners import Runner, unless_all_crash
from heedful.scan.store import Store
from heedful.scan.worker import Result, Scan, hear_batch

Watch = Callable[[int], AbstractContextManager[Callable[[Result], None]]]  # given the bytes to hear


class Outcome(Record):
    heard: int  # files, in this run
    unchanged: int
    broken: int
    not_audio: int
    gone: int  # heard before, and no longer in the archive; their rows stay
    audio_seconds: float
    seconds: float
    calls: int  # in the whole output
    turns: int
    held_rate: float


def run(
    scan: Scan, out: Folder, runner: Runner, watch: Watch, done: list[actions.Action] | None, restart: bool
) -> tuple[Outcome, actions.Joined | None]:
    source, store, began = Folder(scan.source), Store(out), time.monotonic()
    if source.info("").type != fs.FileType.Directory:
        raise DataError(f"{source.address}: not a folder")
    if out.is_local and out.info("").type == fs.FileType.File:
        raise DataError(f"--out must be a folder, and {out.address} is a file")
    if source.root == out.root:
        raise DataError("--out must be another folder than the archive")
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
        seconds, summary = time.monotonic() - began, report.summarise(store, scan)

        out.write("errors.csv", report.as_csv(("file", "error"), broken := sorted(tally.broken)))
        if not summary.calls:
            raise DataError(f"{source.address}: no recording in it could be heard")
        if joined := None if done is None else actions.join(done, store, scan.policy):
            out.write("overridden.csv", report.as_csv(actions.Overridden._fields, joined.overridden))
        else:
            out.remove("overridden.csv")  # an earlier run's would be out of date
        out.write("report.html", report.render(store, scan, summary, broken, joined).encode(errors="replace"))
    outcome = Outcome(
        heard=tally.heard,
        unchanged=plan.unchanged,
        broken=len(broken),
        not_audio=tally.not_audio + plan.hidden,
        gone=plan.gone,
        audio_seconds=round(tally.audio_seconds, 1),
        seconds=round(seconds, 1),
        calls=summary.calls,
        turns=summary.turns,
        held_rate=round(summary.held / summary.calls, 4),
    )
    return outcome, joined


@contextmanager
def _alone(out: Folder) -> Iterator[None]:
    """Two scans into one output would each hear everything. Only those on this machine can be seen."""
    name = f"heedful-scan-{hashlib.sha256(out.root.encode()).hexdigest()[:16]}.lock"
    try:
        with FileLock(Path(tempfile.gettempdir(), name), timeout=0):
            yield
    except Timeout:
        raise DataError(f"another scan is writing to {out.address}") from None
    except OSError as error:
        raise DataError(f"cannot write in {tempfile.gettempdir()}: {error.strerror}") from error
