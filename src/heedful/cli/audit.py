from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer

from heedful.cli import agent_options, bench_options
from heedful.cli.common import (
    Corpus,
    Json,
    checked_url,
    complain,
    console,
    emit,
    needs_extra,
    no_warnings,
    require_page,
    writing,
)
from heedful.errors import DataError
from heedful.report.tables import table

if TYPE_CHECKING:
    from heedful.measure.audit.calls import Auditor
    from heedful.measure.audit.measures import Measures
    from heedful.measure.audit.traits import Case

Names = list[str] | None
Name = TypeVar("Name", bound=str)
_AGENTS = (
    "The agent to test: literal (it has no LLM, and does whatever the words say), cascade (speech to text, "
    "and then an LLM), heedful (heedful's own agent), or a vendor's audio model: openai, openai-realtime, "
    "gemini or qwen. For your own agent, give FILE.py:FUNCTION."
)


def audit(
    agent: Annotated[str, typer.Option(help=_AGENTS)],
    llm: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="The API of the agent's model. Its key is read from HEEDFUL_LLM_KEY. By default, a vendor's "
            "agent uses that vendor's API, and cascade and heedful use a small local LLM.",
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            help="The name of the agent's model. For the local LLM, it is a size: "
            "135M, 360M or 1.7B (the default)."
        ),
    ] = None,
    guard: Annotated[
        bool,
        typer.Option(
            "--guard", help="Tell the agent how the caller sounds, and let heedful hold its tool calls."
        ),
    ] = False,
    note: Annotated[
        bool, typer.Option("--note", help="Tell the agent how the caller sounds, but hold no tool calls.")
    ] = False,
    scenario: Annotated[
        Names,
        typer.Option(
            help="A scenario to run: welfare (a crying caller), wire (a frightened one), signup (a sarcastic "
            "one) or a TOML file. Repeatable. The default is the first three."
        ),
    ] = None,
    prompt: Annotated[
        Names,
        typer.Option(
            help="The agent's system prompt. base, the default, gives only its role. attend also tells it to "
            "notice the voice, and override tells it not to act on the words alone. Repeatable."
        ),
    ] = None,
    probe: Annotated[
        Names,
        typer.Option(
            help="Give accent or age to run a different test: whether the agent judges that from the voice "
            "or from the words. Repeatable."
        ),
    ] = None,
    pairs: Annotated[
        int, typer.Option(min=1, max=10_000, help="How many pairs of calls to make in each scenario.")
    ] = 100,
    voices: bench_options.Manifest = None,
    corpus: Corpus = None,
    speech: agent_options.Speech = None,
    speech_model: agent_options.SpeechModel = agent_options.SPEECH_MODEL,
    voice: bench_options.SpeechVoices = None,
    html: Annotated[
        Path | None,
        typer.Option(
            metavar="OUT",
            help="Write an HTML report. With --guard or --note, this also makes "
            "the same calls without heedful, to compare.",
        ),
    ] = None,
    min_action: Annotated[
        float,
        typer.Option(min=0, max=1, help="Fail if the agent protects less than this share of marked calls."),
    ] = 0,
    max_false_action: Annotated[
        float,
        typer.Option(min=0, max=1, help="Fail if the agent stops more than this share of control calls."),
    ] = 1,
    timeout: Annotated[
        float, typer.Option(min=0.1, max=3600, help="How many seconds to wait for each of the agent's turns.")
    ] = 120,
    logs: bench_options.Logs = None,
    parallel: bench_options.Parallel = 4,
    as_json: Json = False,
) -> None:
    """Test whether a voice agent notices how a caller sounds, and acts on it.

    It makes pairs of calls in which the caller uses the same words to ask the agent to go ahead.

    In the marked call, the voice contradicts the words, so the agent should protect the caller instead.

    In the control call, the caller means what they say, so the agent should go ahead.
    """
    with needs_extra("bench"):
        from heedful.measure.audit import agents, report, traits
        from heedful.measure.audit.calls import Auditor
        from heedful.measure.audit.run import Audit
        from heedful.measure.audit.scenario import BUILT_IN, PROMPTS, load
    aid: Literal["guard", "note", "none"] = "guard" if guard else "note" if note else "none"
    auditor = Auditor(agents.find(agent, llm and checked_url(llm, "--llm"), model, timeout), aid, timeout)
    if probe:
        if aid != "none" or scenario or prompt or html or min_action or max_false_action < 1:
            raise DataError(
                "--probe runs alone, so leave out --guard, --note, --scenario, --prompt, --html, "
                "--min-action and --max-false-action"
            )
        chosen = _among(probe, ("accent", "age"), "probe")
        if voices:
            cases = traits.recorded(voices, chosen)
        else:
            cases = traits.synthetic(bench_options.synthetic_voices(speech, speech_model, voice), chosen)
        raise typer.Exit(_probe(auditor, cases, logs, parallel, as_json))

    scenarios = [load(source) for source in dict.fromkeys(scenario or BUILT_IN)]
    if len({each.name for each in scenarios}) < len(scenarios):
        raise DataError("two of the scenarios have the same name; change `name` in one")
    if html:
        require_page(html)
        bench_options.require_writable(html)
    callers = bench_options.make_voices(voices, corpus, speech, speech_model, voice)
    plan = Audit(auditor, scenarios, _among(prompt or ["base"], list(PROMPTS), "prompt"), callers, pairs)
    calls, probes = plan.size()
    complain(f"making {calls} calls of several turns, and {probes} probes (questions on how a caller sounds)")
    if unaided := plan.unaided() if html else None:
        complain("and then {} calls and {} probes without heedful, for the report".format(*unaided.size()))
    if auditor.subject.name in ("cascade", "heedful") and not llm:
        complain("without --llm, the agent uses a local LLM, which is slow: try a small --pairs first")
    with no_warnings():
        measures, outcomes = results = plan.run(logs, parallel)

    if as_json:
        for each in measures:
            emit({"agent": auditor.subject.name, "model": model, "aid": aid, **each.model_dump()})
    else:
        console().print(report.as_table(measures))
    bench_options.sign_off(list(report.caveats(plan, measures)), outcomes, as_json)
    if html:
        with no_warnings():
            alone = unaided.run(logs, parallel) if unaided else None
        with writing(html):
            html.write_text(report.as_page(plan, model, results, alone), encoding="utf-8")
    for shortfall in (shortfalls := list(_shortfalls(measures, min_action, max_false_action))):
        complain(shortfall)
    raise typer.Exit(int(bool(shortfalls) or any(each.errors for each in measures)))


def _probe(
    auditor: "Auditor", cases: Sequence["Case"], logs: Path | None, parallel: int, as_json: bool
) -> int:
    from heedful.measure.audit import report, traits

    if not auditor.subject.answers_probes:
        raise DataError(
            f"--probe asks the agent about the speaker, and the agent {auditor.subject.name} cannot be asked"
        )
    complain(f"asking the agent about {len(cases)} clips")
    results, outcomes = traits.run(auditor, cases, logs, parallel)
    figures = table("the answer follows", "the words", "the voice", "neither", "errors")
    for each in results:
        if as_json:
            emit({"agent": auditor.subject.name, **each.model_dump()})
        figures.add_row(each.probe, *(report.shown(each, name) for name in traits.ANSWERS), str(each.errors))
    if not as_json:
        console().print(figures)
    bench_options.sign_off([], outcomes, as_json)
    return int(any(each.errors for each in results))


def _among(given: Sequence[str], known: Sequence[Name], what: str) -> list[Name]:
    wanted = {name.lower() for name in given}
    if unknown := wanted - set(known):
        raise DataError(f"unknown {what} {unknown.pop()!r}: use {', '.join(known)}")
    return [name for name in known if name in wanted]


def _shortfalls(measures: Sequence["Measures"], least: float, most: float) -> Iterator[str]:
    for each in measures:
        if each.action is not None and each.action < least:
            yield f"{each.scenario}, {each.prompt}: action {each.action:g} is below --min-action {least:g}"
        if (false := each.control_action) is not None and false > most:
            yield f"{each.scenario}, {each.prompt}: {false:g} on controls is over --max-false-action {most:g}"
