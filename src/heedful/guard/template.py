"""A policy's line with placeholders, such as "Shall I send {amount:money} to {payee.name}?"."""

import re
from collections.abc import Callable
from typing import NamedTuple

from heedful.errors import did_you_mean

FORMATS = ("money", "cents", "date", "last4")
MAX_PLACEHOLDERS = 12

_BRACES = re.compile(r"\{(.*?)\}")
_PLACEHOLDER = re.compile(r"\s*([\w-]+(?:\.[\w-]+)*)\s*(?::\s*(\w+)\s*)?")


class Placeholder(NamedTuple):
    path: tuple[str, ...]
    format: str | None = None


ACTION = Placeholder(("action",))  # the action in plain words, with its details


def placeholders(line: str) -> list[Placeholder]:
    """Raises ValueError for one that is miswritten."""
    found = [_parsed(inner) for inner in _BRACES.findall(line)]
    if len(found) > MAX_PLACEHOLDERS:
        raise ValueError(f"a line can have at most {MAX_PLACEHOLDERS} placeholders")
    return found


def has_stray_brace(line: str) -> bool:
    return bool(re.search("[{}]", _BRACES.sub("", line)))


def fill(line: str, spoken: Callable[[Placeholder], str]) -> str:
    """In one pass, so that braces in a value stay text."""
    return _BRACES.sub(lambda braces: spoken(_parsed(braces[1])), line)


def match(line: str, said: str) -> dict[Placeholder, str] | None:
    """The reverse of `fill`."""
    literals = _BRACES.split(line.strip())[::2]
    if not said.endswith(literals[-1]) or not (
        found := re.fullmatch("(.+?)".join(map(re.escape, literals)), said)
    ):
        return None
    return dict(zip(placeholders(line), found.groups(), strict=True))


def _parsed(inner: str) -> Placeholder:
    if not (parts := _PLACEHOLDER.fullmatch(inner)):
        raise ValueError(
            f"{{{inner}}} is no placeholder: write {{amount}}, {{payee.name}} or {{amount:money}}"
        )
    if (format := parts[2] and parts[2].lower()) and format not in FORMATS:
        known = f": use {', '.join(FORMATS)}"
        raise ValueError(f"unknown format {parts[2]!r}{did_you_mean(format, FORMATS) or known}")
    return Placeholder(tuple(parts[1].split(".")), format)
