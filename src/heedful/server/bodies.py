"""Reading the JSON bodies that the proxies pass on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import Header
from pydantic import ValidationError
from pydantic_core import from_json

from heedful.errors import DataError, explain

JSON_BODY = {
    "requestBody": {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}
}
CallHeader = Annotated[str | None, Header(max_length=200, description="The call's id.")]


def json_value(content: bytes) -> Any:
    try:
        return from_json(content, allow_inf_nan=False)
    except ValueError as error:
        raise DataError(f"the body is not JSON: {error}") from error


def json_object(content: bytes) -> dict[str, Any]:
    if not isinstance(body := json_value(content), dict):
        raise DataError("the body must be a JSON object")
    return body


@contextmanager
def understood(what: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise DataError(f"not {what}: {explain(error)}") from error
