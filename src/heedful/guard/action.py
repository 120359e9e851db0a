"""One tool call, as it is put to the caller."""

import hashlib
import json
import re
from typing import Any, Self

from pydantic_core import to_jsonable_python

from heedful.errors import one_line
from heedful.guard.language import Language
from heedful.guard.policy import Policy
from heedful.records import Arguments, Record

MAX_SPOKEN = 120  # characters of one value; more is not something that a caller can check by ear
MAX_DETAILS = 400


class Action(Record):
    """The same call always gives the same `details`, and other binding arguments give others.

    So a yes covers exactly what the caller was told.
    """

    tool: str
    phrase: str  # "approve this transfer"
    details: str  # "amount 8400, payee Acme"
    values: list[tuple[str, str]]  # the details, each as its name and its value

    @classmethod
    def of(cls, policy: Policy, tool: str, arguments: Arguments) -> Self:
        rule = policy.tools[tool]
        names = sorted(name for name in arguments if rule.binds is None or name in rule.binds)
        bound = [(_words(name), _spoken(arguments[name])) for name in names]
        full = _listed(bound)
        details = _listed([(name, value[:MAX_SPOKEN]) for name, value in bound])[:MAX_DETAILS]
        if arguments and not set(rule.binds or ()) <= set(arguments):
            # Perhaps a misspelt name, which must not leave the real one unbound: bind all, unspoken.
            return cls.described(policy, tool, f"{details}, reference {digest(arguments)[:10]}".lstrip(", "))
        if details != full:
            return cls.described(policy, tool, f"{details}, reference {digest(full)[:10]}")
        return cls(tool=tool, phrase=rule.action or _words(tool), details=details, values=bound)

    @classmethod
    def described(cls, policy: Policy, tool: str, details: str) -> Self:
        """From the details alone, as when the question is known and the arguments are not."""
        values = [detail.partition(" ")[::2] for detail in details.split(", ") if detail]
        return cls(
            tool=tool, phrase=policy.tools[tool].action or _words(tool), details=details, values=values
        )

    @classmethod
    def asked_in(cls, line: str, policy: Policy, language: Language, tool: str | None = None) -> Self | None:
        """The action that a line asks about, if it is one of the policy's questions, word for word."""
        for name, rule in policy.tools.items():
            if tool not in (None, name):
                continue
            phrase = re.escape(cls.described(policy, name, "").phrase)
            for template in (rule.question, language.lines.get("plainer", rule.question)):
                before, after = map(re.escape, template.strip().split("{action}"))
                if match := re.fullmatch(rf"{before}{phrase}(?: \((.+)\))?{after}", line.strip()):
                    return cls.described(policy, name, match[1] or "")
        return None

    @property
    def key(self) -> str:
        return digest([self.tool, self.details])

    def question(self, template: str) -> str:
        return template.replace(
            "{action}", f"{self.phrase} ({self.details})" if self.details else self.phrase
        )


def digest(value: Any) -> str:
    """Stands for a value where only sameness matters."""
    return hashlib.sha256(_spoken(value).encode()).hexdigest()[:16]


def _listed(values: list[tuple[str, str]]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values)


def _words(name: str) -> str:
    return one_line(name.replace("_", " "))


def _spoken(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, dict | list | tuple):
        value = json.dumps(
            to_jsonable_python(value, fallback=str, bytes_mode="hex"), sort_keys=True, ensure_ascii=False
        )
    return one_line(value)
