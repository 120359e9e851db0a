from pathlib import Path
from typing import Annotated

import typer

from heedful.cli import agent_options as options
from heedful.cli.common import Corpus, Json, complain, console, emit, needs_extra, progress, writing
from heedful.errors import AudioError
from heedful.measure.manifest import read_manifest
from heedful.report.tables import percent, table


def empathy(
    manifest: Annotated[Path, typer.Argument(help="A CSV of path and label, as for `heedful eval`.")],
    corpus: Corpus = None,
    clips: Annotated[int, typer.Option(min=1, help="For each of the six emotions.")] = 10,
    exchanges: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write them all, as JSON Lines.")
    ] = None,
    llm: options.Llm = None,
    model: options.Model = None,
    timeout: options.Timeout = options.TIMEOUT,
    as_json: Json = False,
) -> None:
    """Measure how the agent's replies fit real callers' emotions, with PRISM's ablations."""
    with needs_extra("agent"):
        from heedful.measure.empathy import Exchange, choose, converse, score
    chosen = choose(read_manifest(manifest, corpora=corpus or ()).clips, clips)
    if exchanges:
        with writing(exchanges):
            exchanges.open("a").close()  # fail now, not after the run
    writer, held, failed = options.make_llm(llm, model, timeout), list[Exchange](), False
    for clip in progress(chosen, len(chosen), "Talking"):
        try:
            held += converse(clip, writer)
        except AudioError as error:
            complain(error, clip.path)
            failed = True

    results = table(
        "", "tone fits", "strategy fits", "words fit", "Distinct-2", "LLM calls", "knowledge used"
    )
    for fit in score(held) if held else ():
        if as_json:
            emit(fit.model_dump())
        results.add_row(
            fit.variant,
            percent(fit.tone_fit, fit.tone_fit_interval),
            percent(fit.strategy_fit, fit.strategy_fit_interval),
            percent(fit.words_fit, fit.words_fit_interval),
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
