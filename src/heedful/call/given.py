"""What a host gives a Call, checked before it is queued, so that a mistake is raised where it was made."""

import re
import warnings
from collections.abc import Mapping
from numbers import Real
from typing import Any

from heedful.call.listener import MAX_TEXT
from heedful.errors import DataError, did_you_mean
from heedful.guard import conditions
from heedful.guard.action import as_json
from heedful.guard.events import Signalled
from heedful.guard.policy import Policy
from heedful.guard.wording import Wording
from heedful.records import Arguments

MAX_KEYS = 200


def text(words: str | None) -> str | None:
    if words is not None and (not isinstance(words, str) or len(words) > MAX_TEXT):
        raise DataError(f"a turn's text must be a string of at most {MAX_TEXT:,} characters")
    return words


def arguments(values: Mapping[str, Any] | None) -> Arguments:
    if values and isinstance(values, str | bytes):
        raise DataError(f"a tool's arguments must be a dict, not {type(values).__name__}: parse JSON first")
    return dict(values or {})


def facts(given: Mapping[str, Any], policy: Policy) -> Arguments:
    """A misspelt one would leave the real one as it was."""
    written = (condition for rule in policy.tools.values() for condition in rule.conditions)
    known = {*policy.facts, *(name for condition in written for name in conditions.names(condition))}
    for name in given.keys() - known:
        if fix := did_you_mean(str(name), known - given.keys()):
            warnings.warn(f"the policy {policy.name!r} uses no fact {name!r}{fix}", stacklevel=3)
    return as_json(given)


def keys(pressed: str) -> str:
    """The message leaves them out, since they may be a PIN."""
    if not (isinstance(pressed, str) and re.fullmatch(rf"[0-9*#A-Da-d]{{1,{MAX_KEYS}}}", pressed.strip())):
        raise DataError(f"keys must be a string of 1 to {MAX_KEYS} of 0-9, *, # and A-D")
    return pressed.strip()


def signal(name: str, strength: float, policy: Policy) -> Signalled:
    if (known := str(name).strip().lower()) not in policy.signals:
        fix = did_you_mean(known, policy.signals) or ": add it to the policy's signals"
        raise DataError(f"the policy {policy.name!r} has no signal {known[:50]!r}{fix}")
    if not (isinstance(strength, Real) and 0 <= float(strength) <= 1):
        raise DataError("a signal's strength must be a number from 0 to 1")
    return Signalled(name=known, strength=float(strength))


def warn_of_gaps(wording: Wording, reads_answers: bool) -> None:
    """`reads_answers` says that the host has its own way to."""
    code = wording.language.tag
    if wording.policy.tools and not (wording.language.known or reads_answers):
        warnings.warn(
            f"heedful cannot read answers in {code!r}, so only the keypad will clear a question: "
            "give the Call a read_answer, or add a file for the language",
            stacklevel=3,
        )
    if lacking := wording.lacking():
        warnings.warn(
            f"the policy has no {code!r} wording for {', '.join(lacking)}, so another language is spoken",
            stacklevel=3,
        )
