from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from heedful.cli import agent_options as options
from heedful.cli.common import Corpus, Json, complain, console, emit, needs_extra, progress, writing
from heedful.errors import AudioError, HeedfulError
from heedful.measure.manifest import read_manifest
from heedful.report.tables import percent, table


class Split(StrEnum):
    DEV = "dev"
    TEST = "test"


def empathy(
    manifest: Annotated[Path, typer.Argument(help="A CSV of path and label, as for `heedful eval`.")],
    corpus: Corpus = None,
    clips: Annotated[int, typer.Option(min=1, help="For each of the six emotions.")] = 10,
    situations: Annotated[
        Split | None,
        typer.Option(help="Give each clip model-written words from this set. dev takes the dev speakers."),
    ] = None,
    variant: Annotated[
        list[str] | None, typer.Option(help="Measure only this row of the table, such as full; repeatable.")
    ] = None,
    exchanges: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write them all, as JSON Lines.")
    ] = None,
    llm: options.Llm = None,
    model: options.Model = None,
    timeout: options.Timeout = options.TIMEOUT,
    as_json: Json = False,
) -> None:
    """Measure how the agent's replies fit callers' emotions, and what each of its steps adds."""
    with needs_extra("agent"):
        from heedful.measure.empathy import VARIANTS, Exchange, cases, choose, converse, score
    if unknown := set(variant or ()) - set(VARIANTS):
        raise HeedfulError(f"--variant must be one of {', '.join(VARIANTS)}, not {min(unknown)!r}")
    variants = [name for name in VARIANTS if name in (variant or VARIANTS)]
    splits = ["dev"] if situations == Split.DEV else []
    chosen = cases(choose(read_manifest(manifest, splits, corpus or ()).clips, clips), situations)
    if exchanges:
        with writing(exchanges):
            exchanges.open("a").close()  # fail now, not after the run
    writer, held, failed = options.make_llm(llm, model, timeout), list[Exchange](), False
    for case in progress(chosen, len(chosen), "Talking"):
        try:
            held += converse(case, writer, variants)
        except AudioError as error:
            complain(error, case.clip.path)
            failed = True

    results = table(
        "", "tone fits", "strategy fits", "words fit", "likeness", "Distinct-2", "LLM calls", "knowledge used"
    )
    for fit in score(held) if held else ():
        if as_json:
            emit(fit.model_dump())
        results.add_row(
            fit.variant,
            percent(fit.tone_fit, fit.tone_fit_interval),
            percent(fit.strategy_fit, fit.strategy_fit_interval),
            percent(fit.words_fit, fit.words_fit_interval),
            "" if fit.likeness is None else f"{fit.likeness:.2f}",
            f"{fit.distinct_2:.2f}",
            f"{fit.llm_calls:.2f}",
            f"{fit.knowledge_used:.0%}",
        )
    if not as_json:
        console().print(results)
    if exchanges:
        with writing(exchanges):
            exchanges.write_text("".join(f"{each.model_dump_json()}\n" for each in held), encoding="utf-8")
    raise typer.Exit(int(failed))
