"""The caller's frames: put in order by their numbers, and checked for loss by their timestamps.

Numbers cannot show loss: a carrier may count both tracks together, or only what it did send.
"""

import heapq
from collections import deque
from typing import NamedTuple

from heedful.stacks.carriers.codecs import Decode
from heedful.stacks.carriers.items import Item, Lost

MAX_WAITING = 10  # frames that wait for an earlier one; usually 20 ms each
REMEMBERED = 100  # frames, among which a repeat is known
JUMP_SECONDS = 0.12  # more than ordinary jitter, and less than a spoken "no"
SLACK = 0.03  # of the time, which stray dropped frames and a drifting clock may take
RESTART_SECONDS = 1.0  # a timestamp so far back is from another clock


class Frame(NamedTuple):
    number: int
    start: float  # seconds, by the carrier's clock
    payload: bytes


class Track:
    """Only an exact repeat is dropped. A frame that comes too late for its place is still heard."""

    def __init__(self, decode: Decode) -> None:
        self._decode = decode
        self._waiting: list[Frame] = []
        self._seen: deque[int] = deque(maxlen=REMEMBERED)
        self._number = 0  # the highest that has been passed on
        self._end: float | None = None  # of the sound so far, by the carrier's clock
        self._missing = 0.0  # seconds that the clock has lately run with no sound for them

    def add(self, frame: Frame) -> list[Item]:
        if (mark := hash(frame)) in self._seen:
            return []
        self._seen.append(mark)
        heapq.heappush(self._waiting, frame)
        return self._pass_on(MAX_WAITING)

    def flush(self) -> list[Item]:
        """Waits no longer for the frames that have not come."""
        return self._pass_on(0)

    def _pass_on(self, keep: int) -> list[Item]:
        items: list[Item] = []
        waiting = self._waiting
        while waiting and (len(waiting) > keep or waiting[0].number <= self._number + 1):
            frame = heapq.heappop(waiting)
            self._number = max(self._number, frame.number)
            sound = self._decode(frame.payload)
            if self._jumped(frame.start, sound.seconds):
                items.append(Lost("its timestamps jumped"))
            items.append(sound)
        return items

    def _jumped(self, start: float, seconds: float) -> bool:
        before, end = start if self._end is None else self._end, start + seconds
        self._end = max(before, end)
        # The slack is given after the test, so that a long frame cannot hide the jump before it.
        missing = self._missing + self._end - before - seconds
        if jumped := missing > JUMP_SECONDS or start < before - RESTART_SECONDS:
            self._end, missing = end, 0
        self._missing = max(missing - SLACK * seconds, 0)
        return jumped
