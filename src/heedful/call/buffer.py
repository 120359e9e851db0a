"""Gathers a live stream's small chunks into pieces that are worth a trip to another thread."""

import threading

import numpy as np

from heedful.audio.channels import pick
from heedful.audio.raw import RawDecoder, raw_format
from heedful.errors import AudioError
from heedful.records import Audio, Floats

SHORTEST_PIECE_SECONDS = 0.1


class ChunkBuffer:
    def __init__(self) -> None:
        self.lock = threading.RLock()  # held while queueing too, so that pieces keep their order
        self._decoder = RawDecoder()
        self._bytes = bytearray()  # decoded a piece at a time, which costs far less than a chunk at a time
        self._arrays: list[Floats] = []
        self._seconds = 0.0
        self._rate, self._encoding = 0, ""  # no encoding for arrays

    def add(
        self, chunk: Audio | bytes, rate: int | None, encoding: str | None, channel: int | None, hold: float
    ) -> list[Audio]:
        """Returns the pieces that are now ready, keeping back up to `hold` seconds."""
        if isinstance(chunk, Audio):
            samples = _caller(chunk, channel)
            ready = self._begin(chunk.rate, "")
            self._arrays += [samples] if len(samples) else []
            self._seconds += len(samples) / chunk.rate
        elif isinstance(chunk, bytes | bytearray | memoryview):
            if channel:
                raise AudioError(f"there is no channel {channel}: headerless audio has one")
            ready = self._begin(*raw_format(rate, encoding))
            self._bytes += bytes(chunk)
            self._seconds = len(self._bytes) / self._rate / (2 if self._encoding == "s16le" else 1)
        else:
            raise AudioError(f"feed takes bytes or heedful.Audio(samples, rate), not {type(chunk).__name__}")
        return ready + self.drain() if self._seconds >= max(hold, SHORTEST_PIECE_SECONDS) else ready

    def drain(self) -> list[Audio]:
        data, arrays, seconds = self._bytes, self._arrays, self._seconds
        self._bytes, self._arrays, self._seconds = bytearray(), [], 0.0
        if not seconds:
            return []
        if data:
            return [self._decoder.decode(bytes(data), self._rate, self._encoding)]
        return [Audio(np.concatenate(arrays), self._rate)]

    def _begin(self, rate: int, encoding: str) -> list[Audio]:
        """A change of format ends the piece."""
        ready = self.drain() if (rate, encoding) != (self._rate, self._encoding) else []
        self._rate, self._encoding = rate, encoding
        return ready


def _caller(chunk: Audio, channel: int | None) -> Floats:
    if not chunk.samples.size:
        return chunk.samples.ravel()
    if channel is None and chunk.samples.ndim == 2 and chunk.samples.shape[1] > 1:
        raise AudioError("a stream with several channels needs channel= to say which is the caller")
    return pick(chunk, channel or 0)
