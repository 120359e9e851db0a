import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer
from rich.progress import Progress

from heedful.cli import findings
from heedful.cli.common import (
    POLICY_HELP,
    AgentVoice,
    Channel,
    First,
    HearingOption,
    IsMixed,
    Json,
    Language,
    NoWords,
    Recogniser,
    complain,
    console,
    emit,
    language_code,
    mixed_option,
    needs_extra,
)
from heedful.errors import one_line
from heedful.hearing import heads
from heedful.hearing.words import DEFAULT_RECOGNISER
from heedful.report.pages import count
from heedful.workers import cores

if TYPE_CHECKING:
    from heedful.scan.run import Outcome
    from heedful.scan.worker import Result


def scan(
    folder: Annotated[
        str, typer.Argument(metavar="DIR", help="A folder or URL of recordings, with one file for each call.")
    ],
    out: Annotated[
        str, typer.Option(help="Where to write the results: a folder, or a URL such as s3://bucket/scan.")
    ],
    policy: Annotated[
        str | None,
        typer.Option(help=f"{POLICY_HELP} Without one, any cue, such as fear or distress, holds a call."),
    ] = None,
    channel: Channel = None,
    mixed: IsMixed = False,
    first: First = None,
    agent_voice: AgentVoice = None,
    no_words: NoWords = False,
    hearing: HearingOption = "default",
    ray: Annotated[
        str | None,
        typer.Option(
            metavar="local|ADDRESS",
            help="Use Ray to share out the work: give local for this machine, or a cluster's address.",
        ),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(
            min=1, help="How many processes to use without --ray. The default is one for each core."
        ),
    ] = None,
    actions: findings.Actions = None,
    restart: Annotated[
        bool, typer.Option("--restart", help="Discard the scan that is in --out, and start again.")
    ] = False,
    language: Language = "en",
    recogniser: Recogniser = DEFAULT_RECOGNISER,
    as_json: Json = False,
) -> None:
    """Report which calls in an archive of recordings a policy would have held.

    To resume a scan, or to add new recordings to it, run the same command again.
    """
    with needs_extra("scan"):
        from heedful.scan import cluster, runners
        from heedful.scan.actions import read
        from heedful.scan.folder import Folder
        from heedful.scan.run import run
        from heedful.scan.worker import ANY_CUE, Scan
    rules = findings.guarding_policy(policy) if policy else ANY_CUE
    wanted = Scan(
        source=Folder(folder).address,
        policy=rules,
        model=heads.load().version,
        channel=channel,
        mixed=mixed_option(mixed, first, agent_voice),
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

    if as_json:
        emit(outcome.model_dump() | findings.action_figures(joined))
    else:
        _show(outcome, out)
        findings.show_actions(joined)
    findings.complain_of(outcome.limits, joined, actions)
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


def _show(outcome: "Outcome", out: str) -> None:
    hidden = f", and {count(outcome.hidden_folders, 'hidden folder')}" if outcome.hidden_folders else ""
    print(
        f"Heard {outcome.heard:,} files in {outcome.seconds:g} s; {outcome.unchanged:,} unchanged, "
        f"{outcome.broken:,} broken, {outcome.not_audio:,} skipped as not audio{hidden}."
    )
    if outcome.gone:
        print(f"{outcome.gone:,} files heard earlier are gone from the archive; their rows are kept.")
    share = findings.held_share(outcome.held, outcome.calls, outcome.warnings)
    print(f"{share}: {one_line(out)}/report.html")
