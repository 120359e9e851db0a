from pathlib import Path
from typing import Annotated, Literal

import typer

from heedful.cli import agent_options, bench_options
from heedful.cli.common import Corpus, Json, checked_url, complain, console, emit, needs_extra, writing
from heedful.errors import DataError

_RECORDED = (
    "The recorded clips supply only the tone of voice, and the words are given as text. "
    "The audio conditions therefore cannot use them."
)
_SYNTHETIC = "The voices are synthetic, so the figures say nothing about hearing real callers."
_RECONSTRUCTION = "The scenarios are a model-written reconstruction, so these rates are not the paper's."


def hear2act(
    assistant: Annotated[
        str,
        typer.Option(
            help="The assistant to test: rules (a built-in baseline with no LLM), the name of a model at "
            "--llm, or a PROVIDER/MODEL that the evaluation framework Inspect supports."
        ),
    ] = "rules",
    llm: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="An OpenAI-compatible chat API that serves the assistant, including its /v1. "
            "The key is read from HEEDFUL_LLM_KEY.",
        ),
    ] = None,
    audio: Annotated[
        bool, typer.Option("--audio", help="Say that the assistant accepts audio input.")
    ] = False,
    max_tokens: Annotated[
        int | None, typer.Option(min=1, help="Limit each of the assistant's answers to this many tokens.")
    ] = None,
    access: Annotated[
        list[str] | None,
        typer.Option(
            help="What the assistant is given in each turn, such as transcript (only the words), inferred "
            "(also whether heedful hears doubt) or true (also whether the user really has doubts). "
            "Repeatable. The default is every setting that applies."
        ),
    ] = None,
    feedback: Annotated[
        Literal["prosody", "explicit", "both"],
        typer.Option(
            help="Whether the simulated user shows doubt only in the voice (prosody), or in words (explicit)."
        ),
    ] = "both",
    scenarios: Annotated[
        int | None,
        typer.Option(min=1, help="Run only this many of the 480 scenarios. The first 48 cover every domain."),
    ] = None,
    domains: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR",
            help="Add your own domains from a folder of TOML files. "
            "A domain is a kind of thing to choose, such as a hotel. Repeatable.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="The random seed that generates the scenarios.")] = 0,
    voices: bench_options.Manifest = None,
    corpus: Corpus = None,
    speech: agent_options.Speech = None,
    speech_model: agent_options.SpeechModel = agent_options.SPEECH_MODEL,
    voice: bench_options.SpeechVoices = None,
    logs: bench_options.Logs = None,
    parallel: bench_options.Parallel = 8,
    plot: Annotated[Path | None, typer.Option(metavar="PNG", help="Write a plot to this file.")] = None,
    as_json: Json = False,
) -> None:
    """Measure whether hearing doubt in a user's voice helps an assistant to find the best option."""
    with needs_extra("bench"):
        from heedful.measure.hear2act import domain, report, run, scenario, user, validate
    if plot:
        if plot.suffix.lower() != ".png":
            raise DataError("--plot must name a .png file")
        bench_options.require_writable(plot)
    chosen = scenario.generate(domain.load([*(domains or ()), domain.BUILT_IN]), seed)
    if problems := validate.problems(chosen):
        raise DataError("; ".join(problems[:3]))
    speakers = bench_options.make_voices(voices, corpus, speech, speech_model, voice)
    model = run.assistant(assistant, llm and checked_url(llm, "--llm"), max_tokens, parallel)
    accesses = run.conditions(access or (), audio and model is not None, speakers)
    feedbacks: list[user.Feedback] = ["prosody", "explicit"] if feedback == "both" else [feedback]
    chosen = chosen[:scenarios]
    complain(f"conversations to run, each of up to 20 turns: {len(chosen) * len(accesses) * len(feedbacks)}")

    results, outcomes = run.run(chosen, feedbacks, accesses, speakers, model, logs, parallel)
    if as_json:
        for result in results:
            emit({"assistant": assistant, **result.line()})
    else:
        console().print(*report.tables(results))
    bench_options.sign_off(
        (_RECONSTRUCTION, _RECORDED if speakers.recorded else _SYNTHETIC), outcomes, as_json
    )
    if plot and any(result.scenarios for result in results):
        with writing(plot):
            report.plot(results, assistant, plot)
    raise typer.Exit(int(any(result.errors for result in results)))
