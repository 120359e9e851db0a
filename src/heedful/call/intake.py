"""Gathers a live stream's small chunks into pieces that are worth a trip to another thread."""

import threading

import numpy as np

from heedful.audio.channels import pick
from heedful.audio.raw import RawDecoder
from heedful.errors import AudioError
from heedful.records import Audio, Floats

PIECE_SECONDS = 0.16


class Intake:
    def __init__(self) -> None:
        self.lock = threading.RLock()  # held while queueing too, so that pieces keep their order
        self._decoder = RawDecoder()
        self._chunks: list[Floats] = []
        self._length = 0
        self._rate = 0

    def add(
        self, chunk: Audio | bytes, rate: int | None, encoding: str | None, channel: int | None
    ) -> list[Audio]:
        """Returns the pieces that are now ready."""
        if isinstance(chunk, bytes | bytearray | memoryview):
            chunk = self._decoder.decode(bytes(chunk), rate, encoding)
        elif not isinstance(chunk, Audio):
            raise AudioError(f"feed takes bytes or heedful.Audio(samples, rate), not {type(chunk).__name__}")
        if channel is None and chunk.samples.ndim == 2 and chunk.samples.shape[1] > 1 and chunk.samples.size:
            raise AudioError("a stream with several channels needs channel= to say which is the caller")
        ready = self.drain() if chunk.rate != self._rate else []
        self._rate = chunk.rate
        if chunk.samples.size:
            self._chunks.append(pick(chunk, channel or 0))
            self._length += len(chunk.samples)
        return ready + self.drain() if self._length >= PIECE_SECONDS * self._rate else ready

    def drain(self) -> list[Audio]:
        chunks, self._chunks, self._length = self._chunks, [], 0
        return [Audio(np.concatenate(chunks), self._rate)] if chunks else []
