"""One tool call: what a yes to it covers, and how it is put to the caller."""

import hashlib
import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, Self

from pydantic_core import to_jsonable_python

from heedful.errors import DataError, one_line
from heedful.guard import template
from heedful.guard.conditions import value_at
from heedful.guard.language import Language, load
from heedful.guard.policy import DEFAULT_QUESTION, Policy, Rule
from heedful.guard.spoken import MAX_DETAILS, MAX_VALUE, Speaker, name_of
from heedful.guard.template import ACTION, Placeholder
from heedful.guard.wording import Wording
from heedful.records import Arguments, Record

_MAX_LINE = 3000  # characters; a longer line is none of ours

Values = list[tuple[str, str]]


class Action(Record):
    tool: str
    details: str  # stands for the arguments that a yes covers: any others give other details
    phrase: str  # "approve this transfer"
    values: Values  # those that are spoken, each as its name and its words
    wordings: tuple[str, str]  # the first question, and the plainer one
    exact: bool = True  # the question says all that a yes covers
    arguments: Arguments | None = None  # None where only the question is known
    put_off_until: float | None = None  # should it escalate
    known_as: str | None = None  # its key, once the details are gone

    @classmethod
    def of(cls, policy: Policy, tool: str, arguments: Arguments, language: Language | None = None) -> Self:
        rule, wording, given = policy.tools[tool], Wording(policy, language or load()), as_json(arguments)
        bound = {name: value for name, value in given.items() if rule.covers(name)}
        speaker = Speaker(wording.language, _currency(given, bound, policy))
        line = wording.of(rule.question)
        said = {
            each: speaker.value(value_at(each.path, given), each.format)
            for each in template.placeholders(line)
            if each != ACTION
        }
        if not all(each.text for each in said.values()):  # a question with a gap in it would mislead
            line, said = wording.of(DEFAULT_QUESTION), {}
        filled = {placeholder: each.text for placeholder, each in said.items()}
        values, exact = (
            _named(filled),
            {p.path for p, each in said.items() if each.exact} >= set(_paths(bound)),
        )
        if ACTION in template.placeholders(line):
            roots = {placeholder.path for placeholder in said}
            rest, exact = speaker.details(
                {name: each for name, each in bound.items() if (name,) not in roots}
            )
            values, exact = values + rest, exact and all(each.exact for each in said.values())
            filled[ACTION] = _phrase(wording, tool) + f" ({_listed(rest)})" * bool(rest)
        return cls(
            tool=tool,
            details=_details(rule, given),
            phrase=_phrase(wording, tool),
            values=values,
            wordings=_wordings(line, filled, wording),
            exact=exact and not _misbound(rule, given),
            arguments=given,
        )

    @classmethod
    def described(cls, policy: Policy, tool: str, details: str) -> Self:
        """From the details alone, as in a log."""
        return cls.of(policy, tool, {}).model_copy(update={"details": details, "arguments": None})

    @classmethod
    def asked_in(cls, said: str, wording: Wording, tool: str | None = None) -> Self | None:
        """The action that a line asks about, if it is one of the policy's questions, word for word."""
        for name, rule in wording.policy.tools.items() if len(said) <= _MAX_LINE else ():
            for line in (
                (wording.of(rule.question), wording.of(DEFAULT_QUESTION)) if tool in (None, name) else ()
            ):
                for form in (_plainer(line, wording), line):
                    filled = template.match(form, said.strip())
                    if filled is not None and (action := cls._recalled(name, line, filled, wording)):
                        return action
        return None

    @classmethod
    def _recalled(cls, tool: str, line: str, filled: dict[Placeholder, str], wording: Wording) -> Self | None:
        phrase = _phrase(wording, tool)
        whole = filled.get(ACTION, phrase)
        if whole != phrase and not (whole.startswith(f"{phrase} (") and whole.endswith(")")):
            return None
        details = whole[len(phrase) + 2 : -1]
        values = _named(filled) + [each.partition(" ")[::2] for each in details.split(", ") if each]
        wordings = _wordings(line, filled, wording)
        return cls(tool=tool, details=details, phrase=phrase, values=values, wordings=wordings)

    @property
    def key(self) -> str:
        return self.known_as or digest([self.tool, self.details])

    def without_words(self, rule: Rule) -> Self:
        """Enough to know it again. An action that is put off needs its arguments, to be taken up later."""
        arguments = self.arguments if rule.report_arguments or self.put_off_until is not None else None
        bare: dict[str, Any] = {
            "details": "",
            "values": [],
            "wordings": ("", ""),
            "arguments": arguments,
            "known_as": self.key,
        }
        return self.model_copy(update=bare)


def as_json(values: Mapping[str, Any]) -> Arguments:
    """Records, dates and the like become what JSON would make of them."""
    try:
        return to_jsonable_python(
            _with_floats(values), fallback=str, bytes_mode="hex", inf_nan_mode="strings"
        )
    except (ValueError, RecursionError) as error:
        raise DataError(
            "a tool's arguments are nested too deeply, or contain a circular reference"
        ) from error


def digest(value: Any) -> str:
    """Stands for a value where only sameness matters."""
    return hashlib.sha256(_written(value).encode()).hexdigest()[:16]


def _wordings(line: str, filled: dict[Placeholder, str], wording: Wording) -> tuple[str, str]:
    return template.fill(line, filled.__getitem__), template.fill(_plainer(line, wording), filled.__getitem__)


def _plainer(line: str, wording: Wording) -> str:
    if template.placeholders(line) == [ACTION]:
        return wording.line("plainer") or line
    return f"{wording.line('yes_or_no')} {line}".strip()


def _phrase(wording: Wording, tool: str) -> str:
    action = wording.policy.tools[tool].action
    return wording.of(action) if action else name_of(tool)


def _named(filled: dict[Placeholder, str]) -> Values:
    return [(name_of(each.path[0]), text) for each, text in filled.items() if each != ACTION]


def _paths(value: Any, path: tuple[str, ...] = ()) -> list[tuple[str, ...]]:
    if isinstance(value, dict):
        return [each for key in value for each in _paths(value[key], (*path, key))]
    return [] if value is None else [path]


def _currency(arguments: Arguments, bound: Arguments, policy: Policy) -> str | None:
    """None is named if the tool has its own and a yes would not cover it."""
    if not arguments.get("currency"):
        return policy.currency
    return str(bound["currency"]).strip() if "currency" in bound else None


def _with_floats(value: Any) -> Any:
    """JSON would make text of a Decimal."""
    if isinstance(value, Mapping):
        return {key: _with_floats(each) for key, each in value.items()}
    return float(value) if isinstance(value, Decimal) else value


def _misbound(rule: Rule, arguments: Arguments) -> bool:
    """Perhaps a name is misspelt, which must not leave the real one unbound."""
    return bool(arguments) and not set(rule.binds or ()) <= set(arguments)


def _details(rule: Rule, arguments: Arguments) -> str:
    """Version 1 of saved calls knows an action by just this text."""
    bound = [
        (one_line(n.replace("_", " ")), _written(arguments[n])) for n in sorted(arguments) if rule.covers(n)
    ]
    full, details = (
        _listed(bound),
        _listed([(name, value[:MAX_VALUE]) for name, value in bound])[:MAX_DETAILS],
    )
    if _misbound(rule, arguments):
        return f"{details}, reference {digest(arguments)[:10]}".lstrip(", ")
    return details if details == full else f"{details}, reference {digest(full)[:10]}"


def _listed(values: Values) -> str:
    return ", ".join(f"{name} {value}" for name, value in values)


def _written(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, dict | list | tuple):
        value = json.dumps(value, sort_keys=True, ensure_ascii=False)
    return one_line(value)
