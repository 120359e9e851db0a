import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.progress import Progress

from heedful.cli.common import (
    POLICY_HELP,
    Channel,
    HearingOption,
    Json,
    Language,
    NoWords,
    Recogniser,
    complain,
    console,
    emit,
    language_code,
    needs_extra,
)
from heedful.errors import PolicyError, one_line
from heedful.guard.policy import Policy
from heedful.hearing import heads
from heedful.hearing.words import DEFAULT_RECOGNISER
from heedful.report.tables import table
from heedful.report.timeline import clock
from heedful.workers import cores

if TYPE_CHECKING:
    from heedful.scan.actions import Joined
    from heedful.scan.run import Outcome
    from heedful.scan.worker import Result

_LISTED = 20


def scan(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="A folder or a URL; a file is a call.")],
    out: Annotated[str, typer.Option(help="A folder or a URL, such as s3://bucket/scan.")],
    policy: Annotated[str | None, typer.Option(help=f"{POLICY_HELP} By default, any cue holds.")] = None,
    channel: Channel = None,
    no_words: NoWords = False,
    hearing: HearingOption = "default",
    ray: Annotated[str | None, typer.Option(metavar="local|ADDRESS", help="Run on Ray Data.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Without --ray; by default, every core.")] = None,
    actions: Annotated[
        Path | None, typer.Option(metavar="CSV", help="What the agent did: file, time, tool.")
    ] = None,
    restart: Annotated[bool, typer.Option("--restart", help="Discard the scan in OUT.")] = False,
    language: Language = "en",
    recogniser: Recogniser = DEFAULT_RECOGNISER,
    as_json: Json = False,
) -> None:
    """Hear an archive of calls, and report which would have been held. It resumes."""
    with needs_extra("scan"):
        from heedful.scan import cluster, runners
        from heedful.scan.actions import read
        from heedful.scan.folder import Folder
        from heedful.scan.run import run
        from heedful.scan.worker import ANY_CUE, Scan
    rules = Policy.load(policy) if policy else ANY_CUE
    if not rules.tools:
        raise PolicyError(f"policy {policy}: it guards no tool, so no call could be held")
    wanted = Scan(
        source=Folder(folder).address,
        policy=rules,
        model=heads.load().version,
        channel=channel,
        hearing=hearing,
        recogniser=None if no_words else recogniser,
        language=None if no_words else language_code(language),
    )
    runner = (
        partial(cluster.on_ray, address=ray)
        if ray
        else partial(runners.on_this_machine, workers=workers or cores())
    )
    # Ray is imported only when it is used, and it prints a worker's death where the result belongs.
    with needs_extra("scan"), redirect_stdout(sys.stderr):
        outcome, joined = run(
            wanted, Folder(out), runner, _watch, read(actions) if actions else None, restart
        )

    for problem in joined.unmatched[:_LISTED] if joined else ():
        complain(problem, actions)
    if as_json:
        taken = {"actions": joined.matched, "actions_over_a_cue": len(joined.overridden)} if joined else {}
        emit(outcome.model_dump() | taken)
    else:
        _show(outcome, joined, out)
    raise typer.Exit(int(bool(outcome.broken)))


@contextmanager
def _watch(size: int) -> Iterator[Callable[["Result"], None]]:
    def advance(result: "Result") -> None:
        if result.error:
            complain(result.error, result.source.name)
        progress.advance(task, result.source.size)

    with Progress(console=console(stderr=True), disable=not sys.stderr.isatty()) as progress:
        task = progress.add_task("Hearing", total=size)
        yield advance


def _show(outcome: "Outcome", joined: "Joined | None", out: str) -> None:
    print(
        f"Heard {outcome.heard:,} files in {outcome.seconds:g} s; {outcome.unchanged:,} unchanged, "
        f"{outcome.broken:,} broken, {outcome.not_audio:,} skipped as not audio."
    )
    if outcome.gone:
        print(f"{outcome.gone:,} files heard earlier are gone from the archive; their rows are kept.")
    print(f"{outcome.held_rate:.1%} of {outcome.calls:,} calls would be held: {one_line(out)}/report.html")
    if joined:
        missed = f"; {len(joined.unmatched):,} matched no call" if joined.unmatched else ""
        print(f"{len(joined.overridden):,} of {joined.matched:,} actions were taken over a cue{missed}.")
        listed = table("file", "time", "tool", "cues")
        for each in joined.overridden[:_LISTED]:
            listed.add_row(one_line(each.file), clock(each.time), one_line(each.tool), each.cues)
        console().print(listed if joined.overridden else "")
