"""The options and the lines that `scan`, `report` and `review` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from heedful.cli.common import complain, console, needs_extra
from heedful.errors import DataError, PolicyError, one_line
from heedful.guard.policy import Policy
from heedful.report.pages import clock, count
from heedful.report.tables import table

if TYPE_CHECKING:
    from heedful.scan.actions import Joined
    from heedful.scan.store import Store
    from heedful.scan.worker import Scan

Out = Annotated[
    str, typer.Argument(metavar="OUT", help="The folder or URL that `heedful scan --out` wrote to.")
]
Actions = Annotated[
    Path | None,
    typer.Option(
        metavar="CSV",
        help="Also show which of your agent's tool calls would have been held. "
        "Give a CSV of them, with the columns file, time and tool.",
    ),
]

_LISTED = 20


def open_scan(out: str) -> "tuple[Store, Scan]":
    with needs_extra("scan"):
        from heedful.scan.folder import Folder
        from heedful.scan.store import Store
    store = Store(Folder(out))
    if not (scan := store.saved_scan()):
        raise DataError(f"{store.folder.address} holds no scan: make one with `heedful scan DIR --out OUT`")
    return store, scan


def guarding_policy(source: str) -> Policy:
    if not (policy := Policy.load(source)).tools:
        raise PolicyError(f"policy {source}: it guards no tool, so no call could be held")
    return policy


def held_share(held: int, calls: int, warnings: int) -> str:
    warned = f", but {warnings:,} {'has' if warnings == 1 else 'have'} a warning" if warnings else ""
    return f"{held / calls:.1%} of {count(calls, 'call')} would be held{warned}"


def action_figures(joined: "Joined | None") -> dict[str, int]:
    if not joined:
        return {}
    return {
        "actions": joined.matched,
        "actions_held": joined.held,
        "actions_over_a_cue": joined.over_a_cue,
        "actions_unmatched": len(joined.unmatched),
    }


def show_actions(joined: "Joined | None") -> None:
    if not joined:
        return
    missed = f"; {len(joined.unmatched):,} matched no call" if joined.unmatched else ""
    print(f"{joined.over_a_cue:,} of {joined.matched:,} actions were taken over a cue{missed}.")
    for tool in [tool for tool in joined.tools if tool.unguarded][:_LISTED]:
        print(one_line(f"Never held: {tool.tool} ({tool.taken:,}) is {tool.unguarded}"))
    print(f"{count(joined.held, 'action')} would have been held.")
    if joined.held:
        listed = table("file", "time", "tool", "why")
        for each in joined.overridden[: min(joined.held, _LISTED)]:
            listed.add_row(one_line(each.file), clock(each.time), one_line(each.tool), one_line(each.why))
        listed.caption = f"and {joined.held - _LISTED:,} more" if joined.held > _LISTED else None
        console().print(listed)


def complain_of(limits: list[str], joined: "Joined | None", actions: Path | None) -> None:
    for problem in joined.unmatched[:_LISTED] if joined else ():
        complain(problem, actions)
    for limit in limits:
        complain(limit)
