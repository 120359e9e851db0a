import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from heedful.cli import findings
from heedful.cli.common import Host, Port, needs_extra
from heedful.errors import HeedfulError
from heedful.records import CUES, Cue
from heedful.server.settings import Settings, http_url

if TYPE_CHECKING:
    from heedful.scan.store import Store
    from heedful.scan.worker import Scan


def review(
    out: findings.Out,
    port: Port = 8081,
    host: Host = "127.0.0.1",
    table: Annotated[
        Path | None,
        typer.Option(
            "--marks",
            metavar="CSV",
            help="Import labels that you already have, and then exit. "
            "Give a CSV with the columns file, cue and (optionally) time.",
        ),
    ] = None,
    cue: Annotated[
        Cue | None,
        typer.Option(
            metavar="NAME",
            help=f"With --marks, the cue to give every call if the CSV lists only files: {', '.join(CUES)}.",
        ),
    ] = None,
) -> None:
    """Listen to scanned calls in a browser, and label how each caller really sounded.

    The labels are called marks. `heedful learn` uses them to adapt heedful to your callers.
    """
    if cue and not table:
        raise HeedfulError("--cue goes with --marks")
    store, scan = findings.open_scan(out)
    if table:
        _import(table, store, cue)
    else:
        _serve(store, scan, host, port)


def _import(table: Path, store: "Store", cue: Cue | None) -> None:
    from heedful.scan import marks

    given = marks.from_csv(table, store, cue)
    marks.add(store.folder, marks.GIVEN, given)
    print(f"Marks saved in {marks.GIVEN}: {len(set(given)):,}")


def _serve(store: "Store", scan: "Scan", host: str, port: int) -> None:
    with needs_extra("server"):
        from heedful.scan.review.app import MAX_BODY_BYTES, create_server
        from heedful.scan.review.desk import Desk
        from heedful.server.app import listen
    settings = Settings(scan.policy, key=os.environ.get("HEEDFUL_KEY") or None, max_body_bytes=MAX_BODY_BYTES)
    listener, desk = listen(host, port, settings), Desk(store, scan)
    progress, address = desk.progress(), http_url(host, listener.getsockname()[1])
    print(f"{progress.marked:,} marked, {progress.left:,} left. Review at {address}", flush=True)
    create_server(desk, settings).run([listener])
