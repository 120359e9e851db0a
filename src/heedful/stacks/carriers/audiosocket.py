"""Asterisk's AudioSocket. A packet is a byte for its kind, two for its length, and the payload."""

import asyncio
import struct
from uuid import UUID

from heedful.errors import DataError
from heedful.stacks.carriers.items import Item, Key, Sound, Start, Stop

_HEADER = struct.Struct(">BH")
_END, _ID, _KEY, _ERROR = 0x00, 0x01, 0x03, 0xFF
_RATES = dict(enumerate((8000, 12_000, 16_000, 24_000, 32_000, 44_100, 48_000, 96_000, 192_000), 0x10))


async def read_start(reader: asyncio.StreamReader) -> Start:
    kind, payload = await _packet(reader)
    if kind != _ID or len(payload) != 16:
        raise DataError("the first packet must be the call's UUID")
    return Start("asterisk", str(UUID(bytes=payload)), {})


async def read(reader: asyncio.StreamReader) -> Item:
    kind, payload = await _packet(reader)
    if kind in _RATES and len(payload) % 2 == 0:
        return Sound(payload, _RATES[kind], "pcm16")
    if kind == _KEY and len(payload) == 1:
        return Key(chr(payload[0]))
    if kind == _END:
        return Stop()
    if kind == _ERROR:
        raise DataError(f"Asterisk reported the error 0x{payload[:4].hex()}")
    raise DataError(f"a packet of kind {kind:#04x} with {len(payload)} bytes is not understood")


async def _packet(reader: asyncio.StreamReader) -> tuple[int, bytes]:
    try:
        if not (first := await reader.read(1)):
            return _END, b""  # closing the connection is also a way to end
        kind, length = _HEADER.unpack(first + await reader.readexactly(_HEADER.size - 1))
        return kind, await reader.readexactly(length)
    except (asyncio.IncompleteReadError, ConnectionError):
        raise DataError("the connection dropped") from None
