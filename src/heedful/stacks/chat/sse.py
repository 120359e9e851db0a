"""Server-sent events, as far as Chat Completions uses them."""

import json
from collections.abc import AsyncIterator
from typing import Any

from heedful.stacks.chat.judge import UpstreamError, readable
from heedful.stacks.chat.wire import Json

DONE = b"data: [DONE]\n\n"


def encode(value: Json) -> bytes:
    return f"data: {json.dumps(value)}\n\n".encode()


async def decode(stream: AsyncIterator[bytes]) -> AsyncIterator[Any]:
    """Each event's JSON, up to `[DONE]`. Raises ValueError on anything else.

    Some servers send no `[DONE]`, so a stream is taken as cut only if a choice is also unfinished.
    """
    data, finished = b"", dict[object, bool]()
    async for line in _lines(stream):
        if line.startswith(b"data:"):
            data += line.removeprefix(b"data:") + b"\n"
        elif not line and data.strip():
            if data.strip() == b"[DONE]":
                return
            event, data = json.loads(data), b""
            for choice in readable(event).choices or ():
                finished[choice.index] = finished.get(choice.index) or bool(choice.finish_reason)
            yield event
    if not (finished and all(finished.values())):
        raise UpstreamError("the upstream's stream was cut short")


async def _lines(stream: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Split as bytes: httpx's own lines also end at U+2028, which JSON may hold unescaped."""
    rest = b""
    async for block in stream:
        *lines, rest = (rest + block).split(b"\n")
        for line in lines:
            yield line.removesuffix(b"\r")
    for line in (rest, b""):  # the last event may lack its blank line
        yield line
