from pathlib import Path
from typing import Annotated

import typer

from heedful.cli import agent_options as options
from heedful.cli.common import HearingOption, Json, console, emit, needs_extra, no_warnings
from heedful.measure import speed as timing
from heedful.measure import turn_end
from heedful.measure.manifest import read_audio
from heedful.records import Record
from heedful.report.tables import table

SpareStore = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        help="Store the calls in this Valkey or Redis server, given as redis://HOST. It must hold nothing "
        "that you need. The default is a temporary SQLite file.",
    ),
]
TurnFile = Annotated[
    Path | None, typer.Option(help="A recording of one turn to use. The default is 5 s of synthetic speech.")
]


def speed(
    file: TurnFile = None,
    runs: Annotated[
        int,
        typer.Option(
            min=1, max=100_000, help="How many times to time heedful. The others get a tenth as many runs."
        ),
    ] = 200,
    as_json: Json = False,
) -> None:
    """Time how long heedful takes to analyse the voice in one turn of speech.

    For comparison, it also times transcribing the turn and, if PyTorch is installed, running wav2vec2 on it.
    """
    results = table("", "p50 ms", "p99 ms", "turns/s a core", "memory MB", "times slower")
    for result in timing.compare(file or timing.TURN, runs):
        if as_json:
            emit(result.model_dump())
        figures = result.model_dump(exclude={"name", "runs"}).values()
        results.add_row(result.name, *(f"{figure:g}" for figure in figures))
    if not as_json:
        console().print(results)


def verdict(
    file: TurnFile = None,
    hearing: HearingOption = "default",
    runs: Annotated[
        int,
        typer.Option(
            min=1, max=1000, help="How many times to time it. Each run plays the turn in real time."
        ),
    ] = 5,
    as_json: Json = False,
) -> None:
    """Time the wait from the end of a caller's turn to the decision on a tool call."""
    results = table("pause before the turn ends, s", "deep model ran", "p50 ms", "max ms")
    for result in turn_end.run(file or timing.TURN, hearing, runs):
        if as_json:
            emit(result.model_dump())
        figures = (f"{figure:g}" for figure in (result.p50_ms, result.max_ms))
        results.add_row(f"{result.pause_seconds:g}", "yes" if result.listened else "no", *figures)
    if not as_json:
        console().print(results)


def load(
    calls: Annotated[
        list[int] | None,
        typer.Option(min=1, max=1000, help="How many calls to make at once. Repeatable. The default is 50."),
    ] = None,
    turns: Annotated[
        int, typer.Option(min=1, max=100, help="How many turns each call has. A turn takes 10 s.")
    ] = 4,
    churn: Annotated[
        int,
        typer.Option(
            min=0, max=100_000, help="How many short calls to make afterwards, to look for a memory leak."
        ),
    ] = 2000,
    max_calls: Annotated[
        int | None,
        typer.Option(min=4, help="How many calls the server takes at once. By default, it takes them all."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure how fast a server decides on tool calls while it hears many calls at once.

    It starts the server itself, on this machine, and streams the calls to it in real time.
    """
    with needs_extra("server"):
        from heedful.measure.load import Churn, run
    columns = (
        "calls",
        "refused",
        "dropped",
        "turns",
        "lost",
        "p50 ms",
        "p95 ms",
        "p95 / one call's",
        "unguarded p95 ms",
        "MB a call",
        "cores",
    )
    results = table(*columns)
    for result in run(calls or [50], turns, churn, max_calls):
        if as_json:
            emit({"kind": type(result).__name__.lower(), **result.model_dump()})
        elif isinstance(result, Churn):
            results.caption = (
                f"The server used {result.mb_after_a_tenth} MB after a tenth of {churn} short calls, "
                f"and {result.mb_at_end} MB after all of them."
            )
        else:
            results.add_row(*(f"{figure:g}" for figure in result.model_dump().values()))
    if not as_json:
        console().print(results)


def state(
    checks: Annotated[int, typer.Option(min=1, max=100_000, help="How many tool calls to time.")] = 1000,
    state: SpareStore = None,
    as_json: Json = False,
) -> None:
    """Time the delay that storing a call's state adds to each decision on a tool call."""
    with needs_extra("server"):
        from heedful.measure.load import state_time
    _print_figures(state_time(checks, state), as_json)


def gateway(
    requests: Annotated[int, typer.Option(min=1, max=100_000, help="How many requests to time.")] = 1000,
    state: SpareStore = None,
    as_json: Json = False,
) -> None:
    """Time the delay that `heedful serve --tools` adds to a tool that the policy does not guard."""
    with needs_extra("server"):
        from heedful.measure.gateway import run
    _print_figures(run(requests, state), as_json)


def crashes(
    faults: Annotated[
        int, typer.Option(min=1, help="How many crashes, restarts and outages of the store to cause.")
    ] = 500,
    seed: Annotated[int, typer.Option(help="The random seed that chooses the faults and the calls.")] = 0,
    state: SpareStore = None,
    as_json: Json = False,
) -> None:
    """Test whether calls stay guarded while two servers are killed, restarted and cut off from their store.

    It exits with 1 if a tool is allowed without a yes, or if a call that needs a person is never reported.
    """
    with needs_extra("server"):
        from heedful.measure.crashes import run
    _print_figures(result := run(faults, seed, state), as_json)
    raise typer.Exit(int(bool(result.wrong_allows or result.lost_escalations)))


def reply(
    file: Annotated[
        list[Path] | None,
        typer.Option(
            help="A recording of one turn to use. Repeatable. The default is 5 s of synthetic speech."
        ),
    ] = None,
    runs: Annotated[int, typer.Option(min=1, max=1000, help="How many times to time each turn.")] = 5,
    llm: options.Llm = None,
    model: options.Model = None,
    speech: options.Speech = None,
    speech_model: options.SpeechModel = options.SPEECH_MODEL,
    voice: options.VoiceName = None,
    as_json: Json = False,
) -> None:
    """Time heedful's own agent, from the end of a caller's turn to the first audio of its reply."""
    with needs_extra("agent"):
        from heedful.measure.latency import measure
    for path in file or ():
        read_audio(path)  # fail before the models load
    providers = options.make_llm(llm, model), options.make_voice(speech, speech_model, voice)
    results = table("", "turn s", "hearing s", "LLM s", "first audio s", "without the LLM s", "memory MB")
    for path in file or [timing.TURN]:
        with no_warnings():
            result = measure(path, *providers, runs).model_dump()
        if as_json:
            emit(result)
        results.add_row(result.pop("file"), *(f"{figure:g}" for figure in result.values()))
    if not as_json:
        console().print(results)


def _print_figures(result: Record, as_json: bool) -> None:
    if as_json:
        emit(result.model_dump())
    else:
        print(*(f"{name.replace('_', ' ')}: {figure:,}" for name, figure in result), sep="\n")
