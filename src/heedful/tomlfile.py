"""A TOML file that a user typed, as a record."""

import re
import tomllib
from bisect import bisect_left
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from heedful.errors import UNKNOWN_KEY, DataError, HeedfulError, Problem, did_you_mean, one_line, problems

MAX_BYTES = 1_000_000
_MAX_MENTIONS = 2000  # of a key, among which its line is looked for

Kind = TypeVar("Kind", bound=BaseModel)


def read(path: Path, kind: type[Kind], fail: type[HeedfulError] = DataError) -> Kind:
    """`name` is the file's own, unless the file gives one. Validators get the path as their context."""
    what = f"{kind.__name__.lower()} {path}"
    try:
        if path.stat().st_size > MAX_BYTES:
            raise fail(f"{what}: larger than {MAX_BYTES:,} bytes")
        table: dict[str, Any] = tomllib.loads(text := path.read_text(encoding="utf-8-sig"))
        if not table:
            raise fail(f"{what}: the file is empty")
        return kind.model_validate({"name": path.stem, **table}, context=path)
    except ValidationError as error:
        told = (_told(problem, kind, text.splitlines()) for problem in problems(error))
        raise fail(one_line(f"{what}: {'; '.join(told)}")) from error
    except UnicodeDecodeError as error:
        raise fail(f"{what}: not UTF-8 text; save it as UTF-8") from error
    except (OSError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise fail(f"{what}: not readable as TOML: {one_line(error)}") from error


def _told(problem: Problem, kind: type[BaseModel], lines: list[str]) -> str:
    """With its line, and the likely fix for a key that is not known."""
    keys, fix = [part for part in problem.place if isinstance(part, str)], ""
    if problem.message == UNKNOWN_KEY and keys[-1] in kind.model_fields:
        fix = "; move it above the first [table]"
    elif problem.message == UNKNOWN_KEY:
        schema = kind.model_json_schema()
        tables = schema.get("$defs", {}).values() if len(keys) > 1 else [schema]
        fix = did_you_mean(keys[-1], {key for table in tables for key in table.get("properties", ())})
    number = next(filter(None, (_line_of(keys[:depth], lines) for depth in range(len(keys), 0, -1))), None)
    return f"line {number}: " * bool(number) + f"{problem}{fix}"


def _line_of(keys: list[str], lines: list[str]) -> int | None:
    """tomllib keeps no line numbers. This is the last mention of the key above which it is not yet set."""
    mention = re.compile(rf"""^(?!\s*#).*?(?<![\w-]){re.escape(keys[-1])}["']?\s*[=.\]]""", re.IGNORECASE)

    def is_set(above: int) -> bool:
        with suppress(tomllib.TOMLDecodeError, KeyError, TypeError, AttributeError):
            table = tomllib.loads("\n".join(lines[:above]))
            for key in keys:
                table = table[key] if key in table else {k.lower(): v for k, v in table.items()}[key]
            return True
        return False

    mentions = [index for index, line in enumerate(lines) if mention.match(line)][:_MAX_MENTIONS]
    place = bisect_left(mentions, True, key=is_set)
    return mentions[place - 1] + 1 if place and is_set(len(lines)) else None
