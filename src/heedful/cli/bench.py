from pathlib import Path
from typing import Annotated

import typer

from heedful.cli.common import Json, console, emit
from heedful.evaluation import speed as timing
from heedful.report.tables import table

app = typer.Typer(help="Benchmarks.", no_args_is_help=True)


@app.command()
def speed(
    file: Annotated[Path | None, typer.Option(help="A turn of your own; by default, 5 s of speech.")] = None,
    runs: Annotated[int, typer.Option(min=1, max=100_000, help="Baselines get a tenth as many.")] = 200,
    as_json: Json = False,
) -> None:
    """Time a whole `hear`, beside transcribing the turn and, with PyTorch, beside wav2vec2."""
    results = table("", "p50 ms", "p99 ms", "turns/s a core", "memory MB", "times slower")
    for result in timing.compare(file or timing.TURN, runs):
        if as_json:
            emit(result.model_dump())
        figures = result.model_dump(exclude={"name", "runs"}).values()
        results.add_row(result.name, *(f"{figure:g}" for figure in figures))
    if not as_json:
        console().print(results)
