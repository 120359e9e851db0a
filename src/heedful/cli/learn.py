from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from heedful.cli.common import (
    POLICY_HELP,
    Channel,
    FalseHolds,
    Json,
    console,
    emit,
    needs_extra,
    new_file,
    policy_to_tune,
    progress,
    writing,
)
from heedful.errors import DataError
from heedful.learn import lesson, manifest
from heedful.learn.examples import MAX_MARKS, Example
from heedful.measure.evaluation.calibration import voice_holds
from heedful.records import Cue
from heedful.report.tables import percent, table
from heedful.workers import cores

_STAGES = {"before": "before", "recalibrated": "new thresholds alone", "after": "after"}


def learn(
    source: Annotated[
        str,
        typer.Argument(
            help="The folder or URL of a scan whose calls you have labelled with `heedful review`, "
            "or a CSV that lists clips in the columns path and label."
        ),
    ],
    policy: Annotated[str, typer.Option(help=POLICY_HELP)],
    false_holds: FalseHolds = 0.02,
    out: Annotated[
        Path | None, typer.Option(help="The policy file to write. The default is POLICY-learnt.toml.")
    ] = None,
    channel: Channel = None,
    as_json: Json = False,
) -> None:
    """Adapt the voice model and a policy's thresholds to calls that you have labelled."""
    rules = policy_to_tune(policy)
    out = new_file(out or Path(f"{Path(policy).stem}-learnt.toml"))
    cues = {cue for _, cue in voice_holds(rules)}
    jobs = manifest.jobs(Path(source), cues, channel) if Path(source).is_file() else _marked(source, cues)
    if len(jobs) > MAX_MARKS:
        raise DataError(f"{source}: {len(jobs):,} marked recordings are too many; the most is {MAX_MARKS:,}")
    with ThreadPoolExecutor(cores()) as pool:
        examples = [each for own in progress(pool.map(lambda job: job(), jobs), len(jobs)) for each in own]
    if jobs and not examples:
        raise DataError(f"{source}: none of the marked recordings could be heard")
    result = lesson.learn(examples, rules, false_holds)
    with writing(out):
        result.policy.save(out)
    (_emit if as_json else _show)(result, out)


def _marked(address: str, cues: set[Cue]) -> list[Callable[[], list[Example]]]:
    with needs_extra("scan"):
        from heedful.learn import scanned
        from heedful.scan import marks
        from heedful.scan.folder import Folder
        from heedful.scan.store import Store
    store = Store(Folder(address))
    if not (scan := store.saved_scan()):
        raise DataError(f"{address} is neither a manifest (a CSV of clips) nor the output of `heedful scan`")
    if not (marked := marks.read(store.folder)):
        raise DataError(f"{address} has no marks yet: label some calls with `heedful review`")
    return scanned.jobs(store, scan, marked, cues)


def _emit(result: lesson.Lesson, out: Path) -> None:
    for held in result.held:
        for stage in _STAGES:
            measure = "false holds" if held.label == "none" else "held"
            emit({"measure": measure, "label": held.label, "stage": stage, **getattr(held, stage)._asdict()})
    thresholds = result.policy.thresholds
    emit({"out": str(out), "corrected": result.corrected, "thresholds": thresholds, "notes": result.notes})


def _show(result: lesson.Lesson, out: Path) -> None:
    figures = table(
        "marked", "marks", *_STAGES.values(), title="Share of calls held, cross-validated (95% interval)"
    )
    for label, *stages in result.held:
        shares = (percent(each.value, (each.low, each.high)) for each in stages)
        figures.add_row("none (false holds)" if label == "none" else label, f"{stages[0].n:,}", *shares)
    if result.held:
        console().print(figures)
    learnt = (
        f"a correction for {' and '.join(result.corrected)} beside it"
        if result.corrected
        else "no new correction"
    )
    print(*result.notes, f"Wrote {out}, with {learnt}.", sep="\n")
