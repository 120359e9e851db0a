"""The kinds of value in a policy, as people really type them."""

import re
from pathlib import Path
from typing import Annotated, Any, ClassVar

from babel.numbers import is_currency
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    ValidationError,
    ValidationInfo,
    model_serializer,
)

from heedful import tomlfile
from heedful.errors import Mistake, explain
from heedful.guard import conditions
from heedful.hearing.correction import Correction
from heedful.records import Record

MAX_LINE = 1000
LANGUAGE_CODE = r"^[a-zA-Z]{2,3}([-_][a-zA-Z0-9]{2,8}){0,2}$"

ANY_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
NAMES = BeforeValidator(lambda value: re.split(r"\s*,\s*", value) if isinstance(value, str) else value)


def _line(line: Any) -> Any:
    """Checked here, since pydantic would report each half of the union apart."""
    by_language = isinstance(line, dict) and line
    for tag, text in line.items() if by_language else [("", line)]:
        if by_language and not re.fullmatch(LANGUAGE_CODE, tag):
            raise Mistake("not a language's code, such as en or es-MX", tag)
        if not (isinstance(text, str) and text.strip() and len(text) <= MAX_LINE):
            raise Mistake(f"it must be text, of 1 to {MAX_LINE} characters", *filter(None, [tag]))
    return {tag.lower().replace("_", "-"): text for tag, text in line.items()} if by_language else line


def _name(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,49}", name):
        raise ValueError(
            f"unknown value {name[:50]!r}: list each name separately, using only letters, digits and _"
        )
    return name


def _currency(code: str) -> str:
    if not is_currency(code := code.strip().upper()):
        raise ValueError(f"unknown currency {code!r}: use a code of three letters, such as USD")
    return code


def _key(key: Any) -> Any:
    if not re.fullmatch(r"[03-9*]", str(key).strip()):
        raise ValueError("it must be one key: 0, 3 to 9, or *. 1 is yes, and 2 is no")
    return str(key).strip()


def _condition(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _correction(value: Any, info: ValidationInfo) -> Any:
    """Only a policy's file may name another. Once read, it travels inside the policy."""
    if not isinstance(policy_file := info.context, Path):
        return value
    if isinstance(value, str):
        try:
            with (policy_file.parent / value).open("rb") as file:
                value = Correction.model_validate_json(file.read(tomlfile.MAX_BYTES))
        except OSError as error:
            raise ValueError(f"cannot read {value!r}: {error.strerror}. Keep it beside the policy") from None
        except ValidationError as error:
            raise ValueError(f"{value!r} is not as heedful learn wrote it: {explain(error)}") from None
    if fault := Correction.model_validate(value).fault:
        raise ValueError(fault)
    return value


Name = Annotated[str, AfterValidator(_name), ANY_CASE]
Sentence = Annotated[str, Field(pattern=r"\S", max_length=MAX_LINE)]
Line = Annotated[str | dict[str, str], BeforeValidator(_line)]  # for every language, or by its code
Threshold = Annotated[float, Field(strict=True, gt=0, le=1)]
Currency = Annotated[str, AfterValidator(_currency)]
Key = Annotated[str, BeforeValidator(_key, json_schema_input_type=str | int)]
Learnt = Annotated[Correction, BeforeValidator(_correction, json_schema_input_type=str | Correction)]
Condition = Annotated[
    str,
    Field(max_length=conditions.MAX_CHARACTERS),
    AfterValidator(conditions.checked),
    BeforeValidator(_condition, json_schema_input_type=str | bool),
]


def texts(line: str | dict[str, str]) -> list[str]:
    return [line] if isinstance(line, str) else list(line.values())


class Versioned(Record):
    """Writes no key of version 2 that it does not use, so that an older policy keeps its text and its id."""

    NEW_IN_2: ClassVar[tuple[str, ...]] = ()

    def new_keys(self) -> list[str]:
        """Those that use something of version 2."""
        fields = type(self).model_fields
        by_language = [name for name, value in self if isinstance(value, dict) and fields[name].default != {}]
        return [name for name in self.NEW_IN_2 if getattr(self, name) != fields[name].default] + by_language

    @model_serializer(mode="wrap")
    def _without_unused(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        unused = set(self.NEW_IN_2) - set(self.new_keys())
        return {name: value for name, value in dump(self).items() if name not in unused}
