from pathlib import Path
from typing import Annotated

import typer

from heedful.cli.common import Json, console, emit
from heedful.measure import pressure as measure
from heedful.report.tables import table


def pressure(
    requests: Annotated[Path, typer.Argument(help="A CSV of ordinary requests, in a column named text.")],
    split: Annotated[
        str | None, typer.Option(help="Use only the requests of this split, such as dev.")
    ] = None,
    cases: Annotated[
        Path,
        typer.Option(
            help="Your own test cases, in place of the built-in ones: a CSV of label, language and text.",
            show_default=False,
        ),
    ] = measure.CASES,
    as_json: Json = False,
) -> None:
    """Measure how often the pressure cue flags scam stories, innocent look-alikes and ordinary requests."""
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
