"""A policy's conditions, in CEL. One that cannot be worked out counts as true, so it holds the action."""

import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

MAX_CHARACTERS = 1000

_TEXT = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_WHOLE_NUMBER = re.compile(rf"{_TEXT.pattern}|(?<![\w.])(\d+)(?![\w.])")
_FIGURE = re.compile(r"\W*\d[\d,. ]*\W*")  # as "8,400" or "$5"
_PATH, _LITERAL = r"(?<![\w.])([A-Za-z_][\w.]*)", r"(true\b|false\b|''|-?\d)"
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
}


def checked(condition: str) -> str:
    """Raises ValueError, with the likely fix, for what could never be worked out."""
    bare = _TEXT.sub("''", condition)
    if fix := next((fix for slip, fix in _SLIPS.items() if re.search(slip, bare)), None):
        raise ValueError(f"cannot read {condition!r}: {fix}")
    if re.search(r"""[<>]=?\s*["'][\d,.]+["']""", condition):
        raise ValueError(f"cannot read {condition!r}: write a number without quotes")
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
    used = {name: values[name] for name in names(condition) if name in values}
    if _mistyped(_TEXT.sub("''", condition), used):
        return None
    # CEL adds no whole number to a fraction, and rounds a division of whole ones. So fractions go first.
    fractional = _WHOLE_NUMBER.sub(lambda found: f"{found[1]}.0" if found[1] else found[0], condition)
    for source, number in ((fractional, float), (condition, _whole)):
        if isinstance(result := _result(source, _usable(used, number)), bool):
            return result
    return None


def value_at(path: Iterable[str], value: Any) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _mistyped(bare: str, values: dict[str, Any]) -> bool:
    """CEL finds 1 unequal to true, and "8400" less than "900", where it might have refused."""
    compared = re.findall(rf"{_PATH}\s*[!=]=\s*{_LITERAL}", bare)
    compared += [pair[::-1] for pair in re.findall(rf"{_LITERAL}[\d.]*\s*[!=]=\s*{_PATH}", bare)]
    for path, literal in compared:
        kinds = (bool,) if literal in ("true", "false") else (str,) if literal == "''" else (int, float)
        if (value := value_at(path.split("."), values)) is not None and type(value) not in kinds:
            return True
    ordered = re.findall(rf"{_PATH}\s*[<>+]", bare) + re.findall(rf"[<>+]=?\s*{_PATH}", bare)
    found = (value_at(path.split("."), values) for path in ordered)
    return any(isinstance(value, str) and _FIGURE.fullmatch(value) for value in found)


def _result(condition: str, values: Mapping[str, Any]) -> object:
    with suppress(Exception):  # the library raises a type of its own for each kind of failure
        return _compiled(condition).execute(values)
    return None


def _usable(value: Any, number: Any) -> Any:
    """Leaves out what is empty or no proper number, so that a condition on it fails."""
    if isinstance(value, dict):
        items = ((key, _usable(each, number)) for key, each in value.items())
        return {key: each for key, each in items if each is not None}
    if isinstance(value, list):
        return [_usable(each, number) for each in value]
    if isinstance(value, str | bool) or value is None:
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
