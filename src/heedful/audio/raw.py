"""Headerless audio, as telephone networks and realtime APIs send it."""

from functools import cache, lru_cache

import av
import numpy as np
from numpy.typing import NDArray

from heedful.errors import AudioError
from heedful.records import MAX_CHANNELS, Audio, check_rate

# FFmpeg's name for each encoding, under the names that people and protocols use.
_FORMATS = {
    **dict.fromkeys(["mulaw", "ulaw", "pcmu", "g711ulaw"], "mulaw"),
    **dict.fromkeys(["alaw", "pcma", "g711alaw"], "alaw"),
    **dict.fromkeys(["pcm16", "pcm", "s16le", "linear16"], "s16le"),
}


@lru_cache
def raw_format(rate: int | None, encoding: str | None) -> tuple[int, str]:
    """Check a stated rate and encoding; return the rate and FFmpeg's name for the encoding."""
    if rate is None or encoding is None:
        raise AudioError("headerless audio needs both its rate and its encoding (mulaw, alaw or pcm16)")
    name = "".join(filter(str.isalnum, encoding.lower()))
    if name not in _FORMATS:
        raise AudioError(f"unknown encoding {encoding!r}: use mulaw, alaw or pcm16")
    return check_rate(rate), _FORMATS[name]


def raw_layout(channels: int | None) -> str:
    """Check a stated number of interleaved channels; return FFmpeg's name for so many."""
    if channels is None:
        return "mono"
    if channels not in range(1, MAX_CHANNELS + 1):
        raise AudioError(f"the number of channels must be from 1 to {MAX_CHANNELS}, not {channels!r}")
    return f"{int(channels)}c"


@cache
def g711_table(law: str) -> NDArray[np.int16]:
    """The sample that each of the 256 bytes stands for."""
    codec = av.CodecContext.create(f"pcm_{law}", "r")
    assert isinstance(codec, av.AudioCodecContext)
    codec.sample_rate, codec.layout = 8000, "mono"
    return codec.decode(av.Packet(bytes(range(256))))[0].to_ndarray()[0].astype(np.int16)


class RawDecoder:
    """Decodes a stream whose chunks may end in the middle of a sample."""

    def __init__(self) -> None:
        self._half_sample = b""

    def decode(self, chunk: bytes, rate: int | None, encoding: str | None) -> Audio:
        rate, name = raw_format(rate, encoding)
        if name != "s16le":
            return Audio(g711_table(name)[np.frombuffer(chunk, np.uint8)], rate)
        data = self._half_sample + chunk
        count = len(data) // 2
        self._half_sample = data[2 * count :]
        return Audio(np.frombuffer(data, "<i2", count), rate)
