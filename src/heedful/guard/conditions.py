"""A policy's conditions, in CEL. One that cannot be worked out counts as true, so it holds the action."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

MAX_CHARACTERS = 1000

_TEXT = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_FIGURE = re.compile(r"\W*\d[\d\W]*")  # as "8,400" or "$5"
# Each is looked for outside quotes.
_SLIPS = {
    r"(?i)\band\b|(?<!&)&(?!&)": "write && for and",
    r"(?i)\bor\b|(?<!\|)\|(?!\|)": "write || for or",
    r"(?i)\bnot\b": "write ! for not",
    r"\b(True|False|TRUE|FALSE)\b": "write true and false in lower case",
    r"\bNone\b": "a missing value already counts as true, so leave this out",
    r"=>|=<|[\u2264\u2265]": "write >= or <=",
    r"<>|\u2260": "write !=",
    r"(?<![=!<>])=(?!=)": "write == to compare",
    r"[$\u00a3\u20ac]|^[^\[(]*\d[,_]\d{3}": "write a number in digits alone, as in 8400",
    r"[\u2018-\u201d]": "use straight quotes",
    r"\{\w": "write an argument's name without braces",
    r"[<>]=?\s*[\w.]+\s*[<>]": "compare two values at a time, as in 5 < x && x < 9",
    r"[<>]=?\s*''|''\s*[<>]": "write a number without quotes",
}


def checked(condition: str) -> str:
    """Raises ValueError, with the likely fix, for what could never be worked out."""
    bare = _TEXT.sub("''", condition)
    if fix := next((fix for slip, fix in _SLIPS.items() if re.search(slip, bare)), None):
        raise ValueError(f"cannot read {condition!r}: {fix}")
    try:
        program = _compiled(condition)
    except ValueError as error:
        column = "".join(f" at character {n}" for n in re.findall(r"<input>:1:(\d+)", str(error))[:1])
        raise ValueError(f"cannot read {condition!r}{column}: write CEL, such as amount > 500") from None
    for function in filter(str.isidentifier, program.functions()):
        if not _is_function(function):
            raise ValueError(f"CEL has no function {function!r}; it has size, contains, matches and others")
    if program.variables() and not _is_arithmetic(program):
        return condition
    if not isinstance(_result(condition, {}), bool):
        raise ValueError(f"{condition!r} is neither true nor false: compare it, as in amount > 500")
    return condition


def names(condition: str) -> list[str]:
    return _compiled(condition).variables()


def work_out(condition: str, values: Mapping[str, Any]) -> bool | None:
    """None if it cannot be. `values` are as JSON gives them."""
    # Text is never equal to a number, so `amount == 500` would be false for "500", and no error.
    compares_text = bool(_TEXT.search(condition))
    used = {name: values[name] for name in names(condition) if name in values}
    # CEL adds no whole number to a fraction, and LLMs write an amount either way.
    for number in (_whole, float):
        if isinstance(result := _result(condition, _usable(used, number, compares_text)), bool):
            return result
    return None


def _result(condition: str, values: Mapping[str, Any]) -> object:
    with suppress(Exception):  # the library raises a type of its own for each kind of failure
        return _compiled(condition).execute(values)
    return None


def _usable(value: Any, number: Any, compares_text: bool) -> Any:
    """Leaves out what is empty or no proper number, so that a condition on it fails."""
    if isinstance(value, dict):
        items = ((key, _usable(each, number, compares_text)) for key, each in value.items())
        return {key: each for key, each in items if each is not None}
    if isinstance(value, list):
        return [_usable(each, number, compares_text) for each in value]
    if isinstance(value, str):
        return None if not compares_text and _FIGURE.fullmatch(value) else value
    if isinstance(value, bool) or value is None:
        return value
    return number(value) if abs(value) < 2**63 and math.isfinite(value) else None


def _whole(value: float) -> float:
    return int(value) if value == int(value) else value


def _is_arithmetic(program: Any) -> bool:
    return bool(used := set(program.functions())) and used <= {"_+_", "_-_", "_*_", "_/_", "_%_", "-_"}


def _is_function(name: str) -> bool:
    for call in (f"{name}('')", f"''.{name}('')", f"timestamp('2000-01-01T00:00:00Z').{name}()"):
        try:
            _compiled(call).execute({})
        except Exception as error:  # noqa: BLE001 - only "undefined" means that there is none
            if "Undefined" in str(error):
                continue
        return True
    return False


@lru_cache(maxsize=4096)
def _compiled(condition: str) -> Any:
    import cel  # slow to import, and most policies have no condition

    return cel.compile(condition)
