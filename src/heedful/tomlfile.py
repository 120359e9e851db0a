"""A TOML file that a user typed, as a record."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from heedful.errors import DataError, HeedfulError, explain, one_line

MAX_BYTES = 1_000_000

Kind = TypeVar("Kind", bound=BaseModel)


def read(path: Path, kind: type[Kind], fail: type[HeedfulError] = DataError) -> Kind:
    """`name` is the file's own, unless the file gives one."""
    what = f"{kind.__name__.lower()} {path}"
    try:
        if path.stat().st_size > MAX_BYTES:
            raise fail(f"{what}: larger than {MAX_BYTES:,} bytes")
        table: dict[str, Any] = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if not table:
            raise fail(f"{what}: the file is empty")
        return kind.model_validate({"name": path.stem, **table})
    except ValidationError as error:
        raise fail(f"{what}: {explain(error)}") from error
    except UnicodeDecodeError as error:
        raise fail(f"{what}: not UTF-8 text; save it as UTF-8") from error
    except (OSError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise fail(f"{what}: not readable as TOML: {one_line(error)}") from error
