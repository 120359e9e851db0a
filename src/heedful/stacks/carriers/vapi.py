"""Vapi's listening socket. It does not announce its format, so the operator does, and we check its speed."""

import time
from typing import NamedTuple

import numpy as np

from heedful.stacks.carriers.items import Item, Lost, Sound

SETTLING_SECONDS = 4.0  # of the stream, before its speed is judged
SPEEDS = 0.7, 1.4  # of real time; the nearest other rates are 2/3 and 3/2 of the right one


class RawFormat(NamedTuple):
    """Of 16-bit PCM."""

    rate: int
    channels: int
    caller: int  # the channel


class ListeningStream:
    def __init__(self, format: RawFormat) -> None:
        self._format, self._rest, self._bytes = format, b"", 0
        self._began: float | None = None

    def read(self, message: str | bytes) -> list[Item]:
        if isinstance(message, str):
            return []
        rate, channels, caller = self._format
        self._began, self._bytes = self._began or time.monotonic(), self._bytes + len(message)
        data = self._rest + message
        whole = len(data) - len(data) % (2 * channels)
        samples, self._rest = np.frombuffer(data[:whole], "<i2")[caller::channels], data[whole:]
        sound, seconds = Sound(samples.tobytes(), rate, "pcm16"), time.monotonic() - self._began
        if (
            seconds < SETTLING_SECONDS
            or SPEEDS[0] < self._bytes / seconds / (2 * channels * rate) < SPEEDS[1]
        ):
            return [sound]
        return [sound, Lost(f"{self._bytes / seconds:.0f} bytes a second do not fit --vapi-audio")]
