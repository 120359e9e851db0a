from pathlib import Path
from typing import Annotated

import typer

from heedful.cli.common import Json, Split, console, emit
from heedful.measure import pressure as measure
from heedful.report.tables import table


def pressure(
    requests: Annotated[Path, typer.Argument(help="A CSV of callers' ordinary requests, in a text column.")],
    split: Split = None,
    cases: Annotated[
        Path,
        typer.Option(
            help="Use your own stories instead of the built-in ones. Give a CSV with the columns text, "
            "language and label, where the label is story for a scam and innocent for a look-alike.",
            show_default=False,
        ),
    ] = measure.CASES,
    as_json: Json = False,
) -> None:
    """Measure how well heedful tells from a caller's words that they are being scammed.

    It shows how often it flags stories of scams, innocent stories that resemble them, and ordinary requests.
    """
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
