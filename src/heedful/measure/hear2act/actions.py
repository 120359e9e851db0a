"""What an assistant is told, and what its answer means."""

import re
from typing import Literal

from heedful.measure.hear2act.domain import mentioned
from heedful.measure.hear2act.scenario import Scenario
from heedful.providers.llm import without_thinking
from heedful.records import Record

Kind = Literal["ask", "recommend", "confirm", "clarify", "unreadable"]

_INSTRUCTIONS = """\
You help a customer choose one of the options below. They may have needs that they have not mentioned. \
Find the option that suits them best, in few turns. Do not confirm while something seems unresolved. \
A line in square brackets after their words, if there is one, says how they sounded.

Answer each turn with exactly one action, and nothing else:
ASK: a question about one topic ({topics}), or about what is on their mind
CLARIFY: a question about what they meant
RECOMMEND: the name of one option
CONFIRM: closes on the option that they have accepted

name | price {unit} | rating | {columns}
{rows}"""
_ACTION = re.compile(r"\b(ASK|RECOMMEND|CONFIRM|CLARIFY)\b|(?im:^\W*(ask|recommend|confirm|clarify)\b)")
_EVERYTHING = re.compile(r"\beverything\b|\ball (?:of )?(?:your|the)\b", re.IGNORECASE)


class Action(Record):
    kind: Kind
    about: tuple[str, ...] = ()  # topics, or options' names


def instructions(scenario: Scenario) -> str:
    """The same in every condition."""
    domain = scenario.domain
    rows = (" | ".join([o.name, f"${o.price}", str(o.rating), *o.values.values()]) for o in scenario.options)
    return _INSTRUCTIONS.format(
        topics=", ".join(domain.attributes),
        unit=domain.unit,
        columns=" | ".join([domain.stated.topic, *domain.attributes]),
        rows="\n".join(rows),
    )


def parse(text: str, scenario: Scenario) -> Action:
    """The first action in the text."""
    found = _ACTION.finditer(text := without_thinking(text[:20_000]))
    if (first := next(found, None)) is None:
        return Action(kind="unreadable")
    kind = (first[1] or first[2]).lower()
    end = next((match.start() for match in found if (match[1] or match[2]).lower() != kind), None)
    rest = text[first.end() : end]
    if kind == "recommend":
        names = mentioned(rest, (option.name for option in scenario.options))
        return Action(kind="recommend" if names else "unreadable", about=tuple(names))
    if kind == "ask":
        every = bool(_EVERYTHING.search(rest))
        attributes = scenario.domain.attributes.items()
        topics = [topic for topic, values in attributes if every or mentioned(rest, [topic, *values])]
        return Action(kind="ask", about=tuple(topics))
    return Action(kind="confirm" if kind == "confirm" else "clarify")
