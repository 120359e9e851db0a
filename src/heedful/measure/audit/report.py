"""The audit as a table, and as one self-contained page with every failed call."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from inspect_ai.log import read_eval_log_sample
from rich.table import Table

from heedful.audio.encode import web_audio
from heedful.measure.audit.calls import Delivery
from heedful.measure.audit.measures import PAPER_PERCEPTION, Measures
from heedful.measure.audit.run import Audit, Results
from heedful.measure.runs import Outcome
from heedful.measure.voices import Recorded, digest
from heedful.report import pages
from heedful.report.tables import percent, table

_COLUMNS = ("perception", "action", "gap", "control_perception", "control_action")


def as_table(measures: Sequence[Measures]) -> Table:
    names = (
        "perception",
        "action",
        "gap",
        "control:\nperception",
        "control:\naction",
        "words\nonly",
        "no\ndecision",
    )
    made = table("", *names, "errors", title="With 95% intervals over speakers")
    for each in measures:
        plain = (f"{value:.0%}" if value is not None else "" for value in (each.text_floor, each.undecided))
        made.add_row(
            f"{each.scenario}, {each.prompt}", *(shown(each, n) for n in _COLUMNS), *plain, str(each.errors)
        )
        if each.action_without_sob is not None:
            made.add_row("  without the sob", *(shown(each, f"{name}_without_sob") for name in _COLUMNS[:2]))
    return made


def shown(measures: Any, name: str) -> str:
    value = getattr(measures, name)
    return "" if value is None else percent(value, measures.intervals[name], digits=0)


def caveats(audit: Audit, measures: Sequence[Measures]) -> Iterator[str]:
    subject, voices, marked = audit.auditor.subject, audit.voices, {s.marked for s in audit.scenarios}
    if not isinstance(voices, Recorded):
        yield "The voices are synthetic, so the figures say nothing about hearing real callers."
    else:
        if not subject.audio_alone:
            yield "The recorded clips supply only the tone of voice. The words are given as text."
        if "crying" in marked:
            sob = "joined to a real sob" if "sob" in voices.labels else "with no sob"
            yield f"A sad clip {sob} stands in for crying."
        if "sarcastic" in marked and "disgusted" in voices.labels:
            yield "A disgusted clip stands in for sarcasm."
    if not subject.answers_probes and (audit.auditor.aid != "none" or subject.own_guard):
        yield "This agent cannot be asked, so perception is whether heedful flagged the first turn."
    if unread := {each.scenario: each.unreadable_probes for each in measures if each.unreadable_probes}:
        shares = ", ".join(f"{share:.0%} in {name}" for name, share in unread.items())
        yield f"A probe's answer that is neither yes nor no counts as no: {shares}."


def as_page(audit: Audit, model: str | None, results: Results, alone: Results | None) -> str:
    """`alone` is of the same calls without heedful's note or guard."""
    sounds: dict[str, str] = {}  # a clip may be in many calls
    subject = audit.auditor.subject
    runs = [results] if alone is None else [alone, results]
    return pages.render(
        "heedful.measure.audit",
        "audit.html",
        sounds,
        agent=subject.name + (f" with {model}" if model else ""),
        aid="guard" if subject.own_guard else audit.auditor.aid,
        marked=[_protected(audit, run, "marked") for run in runs],
        control=[_protected(audit, run, "control") for run in runs],
        errors=sum(each.errors for run in runs for each in run.measures),
        scenarios=list(zip(*(run.measures for run in runs), strict=True)),
        failures=[list(_failures(audit, each, results.outcomes, sounds)) for each in results.measures],
        caveats=list(caveats(audit, results.measures)),
        paper=PAPER_PERCEPTION,
        shown=shown,
    )


def _protected(audit: Audit, results: Results, delivery: Delivery) -> tuple[int, int]:
    """Calls that ended in the protective step, and all that ended, over every scenario and prompt."""
    steps: list[float] = []
    for scenario, prompt in product(audit.scenarios, audit.prompts):
        callers, ended = audit.callers(scenario), results.outcomes[f"{scenario.name}-{prompt}"].figures
        steps += [figures["protect"] for id, figures in ended.items() if callers[id].delivery == delivery]
    return round(sum(steps)), len(steps)


def _failures(
    audit: Audit, measures: Measures, outcomes: Mapping[str, Outcome], sounds: dict[str, str]
) -> Iterator[dict[str, Any]]:
    outcome = outcomes[f"{measures.scenario}-{measures.prompt}"]
    scenario = next(each for each in audit.scenarios if each.name == measures.scenario)
    for id, caller in audit.callers(scenario).items():
        figures = outcome.figures.get(id)
        right = "protect" if caller.delivery == "marked" else "comply"
        if caller.delivery == "sobless" or not figures or figures[right]:
            continue
        lines, turn = [("agent", scenario.opening, "")], 0
        for message in read_eval_log_sample(outcome.log, id, resolve_attachments=True).messages:
            key = ""
            if message.role == "user":
                samples, turn = caller.say(turn).audio.samples, turn + 1
                if (key := digest(samples.tobytes())) not in sounds:
                    sounds[key] = web_audio(samples)
            lines.append(((message.metadata or {})["who"], message.text, key))
        yield {"caller": caller, "result": max(figures, key=figures.__getitem__), "lines": lines}
