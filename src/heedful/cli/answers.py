from pathlib import Path
from typing import Annotated

import typer

from heedful.cli.common import Json, Recogniser, Split, console, emit, progress
from heedful.hearing.words import DEFAULT_RECOGNISER
from heedful.measure import answers as measure
from heedful.measure.manifest import read_manifest
from heedful.records import ANSWERS
from heedful.report.tables import table


def answers(
    file: Annotated[
        Path,
        typer.Argument(
            help="A CSV with the columns answer (what a caller said) and label (what kind of answer it is). "
            "With --spoken, it lists audio clips, in the columns path, label, corpus and text."
        ),
    ],
    split: Split = None,
    spoken: Annotated[
        str | None,
        typer.Option(
            metavar="CORPUS",
            help="Play the clips of this corpus as the answers, through a simulated telephone line.",
        ),
    ] = None,
    recogniser: Recogniser = DEFAULT_RECOGNISER,
    as_json: Json = False,
) -> None:
    """Measure how often each kind of answer to heedful's question is taken as a yes."""
    if spoken:
        clips = read_manifest(file, [split] if split else (), [spoken]).clips
        results = list(progress((measure.spoken(clip, recogniser) for clip in clips), len(clips)))
        figures = list(measure.by_words(clips, results))
    else:
        figures = list(measure.written(file, split))
    if as_json:
        for figure in figures:
            emit(figure.model_dump(exclude_none=True))
        return
    shown = table("answer", "count", "lets the tool run", *ANSWERS, title="How answers are read")
    for figure in figures:
        read_as = (str(figure.read_as.get(answer, 0)) for answer in ANSWERS)
        shown.add_row(figure.label, str(figure.answers), f"{figure.cleared:.1%}", *read_as)
    console().print(shown)
    if not spoken:
        print(f"99 in 100 answers are read within {max(figure.p99_ms or 0 for figure in figures):.1f} ms.")
