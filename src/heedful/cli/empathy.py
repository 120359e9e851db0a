from pathlib import Path
from typing import Annotated, Literal

import typer

from heedful.cli import agent_options as options
from heedful.cli.common import Corpus, Json, complain, console, emit, needs_extra, progress, writing
from heedful.errors import AudioError, HeedfulError
from heedful.measure.manifest import read_manifest
from heedful.report.tables import percent, table


def empathy(
    manifest: Annotated[
        Path, typer.Argument(help="A CSV that lists audio clips, in the columns path and label (an emotion).")
    ],
    corpus: Corpus = None,
    clips: Annotated[
        int, typer.Option(min=1, help="How many clips to use for each of the six emotions.")
    ] = 10,
    situations: Annotated[
        Literal["dev", "test"] | None,
        typer.Option(
            help="Replace each clip's words with a model-written situation from this built-in set. "
            "dev is for tuning, and also takes the clips from the CSV's dev split."
        ),
    ] = None,
    variant: Annotated[
        list[str] | None,
        typer.Option(
            help="Measure only this variant of the agent: full, 'no description' (it gets only the words), "
            "'knowledge always', 'knowledge never' or 'no verification'. Repeatable."
        ),
    ] = None,
    exchanges: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write each caller's turn and its reply to this file, as JSON Lines."
        ),
    ] = None,
    llm: options.Llm = None,
    model: options.Model = None,
    timeout: options.Timeout = options.TIMEOUT,
    as_json: Json = False,
) -> None:
    """Measure how well the replies of heedful's own agent suit callers' emotions.

    It also measures variants of the agent that each change one step, to show what that step adds.
    """
    with needs_extra("agent"):
        from heedful.measure.empathy import VARIANTS, Exchange, cases, choose, converse, score
    if unknown := set(variant or ()) - set(VARIANTS):
        raise HeedfulError(f"--variant must be one of {', '.join(VARIANTS)}, not {min(unknown)!r}")
    variants = [name for name in VARIANTS if name in (variant or VARIANTS)]
    splits = ["dev"] if situations == "dev" else []
    chosen = cases(choose(read_manifest(manifest, splits, corpus or ()).clips, clips), situations)
    if exchanges:
        with writing(exchanges):
            exchanges.open("a").close()  # fail now, not after the run
    writer, spoken, failed = options.make_llm(llm, model, timeout), list[Exchange](), False
    for case in progress(chosen, len(chosen), "Talking"):
        try:
            spoken += converse(case, writer, variants)
        except AudioError as error:
            complain(error, case.clip.path)
            failed = True

    results = table(
        "", "tone fits", "strategy fits", "words fit", "likeness", "Distinct-2", "LLM calls", "knowledge used"
    )
    for fit in score(spoken) if spoken else ():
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
            exchanges.write_text("".join(f"{each.model_dump_json()}\n" for each in spoken), encoding="utf-8")
    raise typer.Exit(int(failed))
