import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from heedful.cli.common import needs_extra
from heedful.errors import DataError, HeedfulError
from heedful.records import Cue
from heedful.server.settings import Settings

if TYPE_CHECKING:
    from heedful.scan.store import Store
    from heedful.scan.worker import Scan


def review(
    out: Annotated[str, typer.Argument(metavar="OUT", help="The folder or URL that the scan wrote to.")],
    port: Annotated[
        int, typer.Option(min=0, max=65_535, help="The port to listen on. 0 picks a free one.")
    ] = 8081,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs HEEDFUL_KEY.")
    ] = "127.0.0.1",
    table: Annotated[
        Path | None,
        typer.Option("--marks", metavar="CSV", help="Import a CSV of file, time and cue, and then exit."),
    ] = None,
    cue: Annotated[
        Cue | None, typer.Option(help="With --marks: the cue to give the calls, if the CSV lists only files.")
    ] = None,
) -> None:
    """Listen to scanned calls in a browser, and label how each caller really sounded."""
    with needs_extra("scan"):
        from heedful.scan.folder import Folder
        from heedful.scan.store import Store
    if cue and not table:
        raise HeedfulError("--cue goes with --marks")
    store = Store(Folder(out))
    if not (scan := store.saved_scan()):
        raise DataError(f"{store.folder.address} holds no scan: give the --out of heedful scan")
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
    progress, name = desk.progress(), f"[{host}]" if ":" in host else host
    address = f"http://{name}:{listener.getsockname()[1]}"
    print(f"{progress.marked:,} marked, {progress.left:,} left. Review at {address}", flush=True)
    create_server(desk, settings).run([listener])
