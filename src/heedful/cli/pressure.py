from pathlib import Path
from typing import Annotated

import typer

from heedful.cli.common import Json, console, emit
from heedful.measure import pressure as measure
from heedful.report.tables import table


def pressure(
    requests: Annotated[Path, typer.Argument(help="A CSV of ordinary requests, in a column named text.")],
    split: Annotated[str | None, typer.Option(help="Only the requests of this split.")] = None,
    cases: Annotated[
        Path,
        typer.Option(
            help="A CSV of label, language and text, in place of the held-out cases.", show_default=False
        ),
    ] = measure.CASES,
    as_json: Json = False,
) -> None:
    """How often scam stories, look-alikes and ordinary requests are flagged as pressure."""
    figures = list(measure.figures(requests, split, cases))
    if as_json:
        for figure in figures:
            emit(figure.model_dump())
        return
    shown = table("turns", "count", "flagged", "95% interval", "median ms", "p99 ms", title="Pressure")
    for figure in figures:
        shown.add_row(
            f"{figure.label}, {figure.language}",
            str(figure.turns),
            f"{figure.flagged:.1%}",
            "{:.1%} to {:.1%}".format(*figure.interval),
            f"{figure.median_ms:.1f}",
            f"{figure.p99_ms:.1f}",
        )
    console().print(shown)
