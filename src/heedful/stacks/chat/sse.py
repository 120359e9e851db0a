"""Server-sent events, as far as Chat Completions uses them."""

import json
from collections.abc import AsyncIterator
from typing import Any

from heedful.stacks.chat.wire import Json

DONE = b"data: [DONE]\n\n"


def encode(value: Json) -> bytes:
    return f"data: {json.dumps(value)}\n\n".encode()


async def decode(stream: AsyncIterator[bytes]) -> AsyncIterator[Any]:
    """Each event's JSON, up to `[DONE]`. Raises ValueError on anything else."""
    data = b""
    async for line in _lines(stream):
        if line.startswith(b"data:"):
            data += line.removeprefix(b"data:") + b"\n"
        elif not line and data.strip():
            if data.strip() == b"[DONE]":
                return
            yield json.loads(data)
            data = b""


async def _lines(stream: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Split as bytes: httpx's own lines also end at U+2028, which JSON may hold unescaped."""
    rest = b""
    async for block in stream:
        *lines, rest = (rest + block).split(b"\n")
        for line in lines:
            yield line.removesuffix(b"\r")
    for line in (rest, b""):  # the last event may lack its blank line
        yield line
