from pathlib import Path
from typing import Annotated

import typer

from heedful.cli import agent_options as options
from heedful.cli.common import HearingOption, Json, console, emit, needs_extra, no_warnings
from heedful.measure import speed as timing
from heedful.measure import turn_end
from heedful.records import Record
from heedful.report.tables import table

SpareStore = Annotated[
    str | None,
    typer.Option(metavar="URL", help="A Valkey server that holds nothing you need. By default, SQLite."),
]


def speed(
    file: Annotated[Path | None, typer.Option(help="A turn of your own; by default, 5 s of speech.")] = None,
    runs: Annotated[
        int,
        typer.Option(
            min=1, max=100_000, help="How often to time it. The comparisons get a tenth as many runs."
        ),
    ] = 200,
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


def verdict(
    file: Annotated[Path | None, typer.Option(help="A turn of your own; by default, 5 s of speech.")] = None,
    hearing: HearingOption = "default",
    runs: Annotated[
        int, typer.Option(min=1, max=1000, help="How often to time it. Each run takes as long as the turn.")
    ] = 5,
    as_json: Json = False,
) -> None:
    """Time a guarded check from the end of a live turn."""
    results = table("turn ended after a pause of, s", "second listen", "p50 ms", "max ms")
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
        typer.Option(min=1, max=1000, help="The number of calls at once; repeatable. By default 50."),
    ] = None,
    turns: Annotated[int, typer.Option(min=1, max=100, help="The turns in each call. Each takes 10 s.")] = 4,
    churn: Annotated[
        int,
        typer.Option(
            min=0, max=100_000, help="The number of short calls to make afterwards, to show a memory leak."
        ),
    ] = 2000,
    max_calls: Annotated[
        int | None, typer.Option(min=4, help="The server's limit on calls. By default, it takes them all.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Stream real-time calls to a server of its own on loopback, and time each verdict."""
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
        "p95 / lone",
        "unguarded p95 ms",
        "MB a call",
        "cores",
    )
    results = table(*columns)
    for result in run(calls or [50], turns, churn, max_calls):
        if as_json:
            emit({"kind": type(result).__name__.lower(), **result.model_dump()})
        elif isinstance(result, Churn):
            sizes = f"{result.mb_after_a_tenth} MB after a tenth, {result.mb_at_end} MB at the end"
            results.caption = f"Over {churn} short calls: {sizes}."
        else:
            results.add_row(*(f"{figure:g}" for figure in result.model_dump().values()))
    if not as_json:
        console().print(results)


def state(
    checks: Annotated[int, typer.Option(min=1, max=100_000)] = 1000,
    state: SpareStore = None,
    as_json: Json = False,
) -> None:
    """Time what storing a call's state adds to a verdict."""
    with needs_extra("server"):
        from heedful.measure.load import state_time
    _print_figures(state_time(checks, state), as_json)


def gateway(
    requests: Annotated[int, typer.Option(min=1, max=100_000)] = 1000,
    state: SpareStore = None,
    as_json: Json = False,
) -> None:
    """Time what the tool gateway adds to a tool that is not guarded."""
    with needs_extra("server"):
        from heedful.measure.gateway import run
    _print_figures(run(requests, state), as_json)


def crashes(
    faults: Annotated[
        int, typer.Option(min=1, help="The number of crashes, restarts and store outages to cause.")
    ] = 500,
    seed: int = 0,
    state: SpareStore = None,
    as_json: Json = False,
) -> None:
    """Count wrong allows and lost escalations, while two replicas are killed and cut off from their store."""
    with needs_extra("server"):
        from heedful.measure.crashes import run
    _print_figures(result := run(faults, seed, state), as_json)
    raise typer.Exit(int(bool(result.wrong_allows or result.lost_escalations)))


def reply(
    file: Annotated[list[Path] | None, typer.Option(help="A turn of your own; repeatable.")] = None,
    runs: Annotated[int, typer.Option(min=1, max=1000)] = 5,
    llm: options.Llm = None,
    model: options.Model = None,
    speech: options.Speech = None,
    speech_model: options.SpeechModel = options.SPEECH_MODEL,
    voice: options.VoiceName = None,
    as_json: Json = False,
) -> None:
    """Time the agent from the end of a 5 s turn to the first audio of its reply."""
    with needs_extra("agent"):
        from heedful.measure.latency import measure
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
