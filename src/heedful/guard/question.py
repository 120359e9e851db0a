"""Wording the question for one action."""

import hashlib
import json
from typing import Any

from pydantic_core import to_jsonable_python

from heedful.errors import one_line
from heedful.guard.policy import Rule
from heedful.records import Arguments

MAX_SPOKEN = 120  # characters of one value; more is not something that a caller can check by ear
MAX_DETAILS = 400


def question(tool: str, rule: Rule, arguments: Arguments) -> str:
    """The same action always gives the same words, and other binding arguments give other words.

    So the question identifies what a yes covers: exactly what the caller was told.
    """
    names = sorted(name for name in arguments if rule.binds is None or name in rule.binds)
    bound = {name: _spoken(arguments[name]) for name in names}
    full = ", ".join(f"{_words(name)} {value}" for name, value in bound.items())
    details = ", ".join(f"{_words(name)} {value[:MAX_SPOKEN]}" for name, value in bound.items())[:MAX_DETAILS]
    if arguments and not set(rule.binds or ()) <= set(arguments):
        # Perhaps a misspelt name, which must not leave the real one unbound: bind all, without speaking them.
        details = f"{details}, reference {digest(arguments)[:10]}".removeprefix(", ")
    elif details != full:
        details += f", reference {digest(full)[:10]}"
    action = rule.action or _words(tool)
    return rule.question.replace("{action}", f"{action} ({details})" if details else action)


def digest(value: Any) -> str:
    """Stands for a value where only sameness matters."""
    return hashlib.sha256(_spoken(value).encode()).hexdigest()[:16]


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
