from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from heedful.cli.common import POLICY_HELP, Json, complain, console, emit
from heedful.errors import one_line
from heedful.guard import log as verdict_log
from heedful.guard.policy import Policy
from heedful.records import Decision
from heedful.report.tables import table

_SHOWN = 50  # changes; --json has them all


def replay(
    log: Annotated[
        Path, typer.Argument(help="A log of decisions, written by `heedful serve --log` or by Call(log=...).")
    ],
    policy: Annotated[str, typer.Option(help=POLICY_HELP)],
    as_json: Json = False,
) -> None:
    """Show which of the decisions in a log would change under another policy.

    It also shows how the questions that callers were asked ended. It needs no audio.
    """
    totals = Counter[tuple[Decision, Decision]]()
    changes = table("time (UTC)", "call", "tool", "logged", "replayed", "because", title="What would change")
    gaps = 0
    for entry, verdict in verdict_log.replay(log, Policy.load(policy)):
        assert entry.verdict is not None
        gaps += verdict.reason == verdict_log.AFTER_A_GAP
        was, now = entry.verdict.would or entry.verdict.decision, verdict.decision
        totals[was, now] += 1
        if as_json:
            emit(
                {
                    "call": entry.call,
                    "time": entry.time,
                    "logged": was,
                    **verdict.model_dump(exclude={"say", "would"}),
                }
            )
        elif was != now and changes.row_count < _SHOWN:
            when = datetime.fromtimestamp(entry.time, UTC).strftime("%Y-%m-%d %H:%M:%S")
            changes.add_row(when, one_line(entry.call), one_line(verdict.tool), was, now, verdict.reason)
    if gaps:
        complain(f"{gaps} verdicts follow a gap where the log lost lines, so they were not replayed", log)
    if as_json:
        return
    changed = sum(count for (was, now), count in totals.items() if was != now)
    if changed:
        console().print(changes)
    for (was, now), count in sorted(totals.items()):
        print(f"{was} -> {now}: {count}")
    print(f"{changed} of {totals.total()} verdicts would change.")
    _print_outcomes(verdict_log.totals(log))


def _print_outcomes(totals: verdict_log.Totals) -> None:
    if not totals.endings:
        return
    endings = table("tool", "ended in", "questions", title="How the logged questions ended")
    for (tool, ending), count in sorted(totals.endings.items()):
        endings.add_row(one_line(tool), ending, str(count))
    print()
    console().print(endings)
    for tool, count in sorted(totals.prevented.items()):
        print(f"{one_line(tool)}: {count} asked about and never run")
