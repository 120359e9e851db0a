"""How long a verdict takes once a live turn has ended, with the audio arriving in real time."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from heedful.audio.turns import PAUSE_SECONDS
from heedful.call import Call, warm_up
from heedful.call.hearer import Hearing
from heedful.hearing import second_listen
from heedful.hearing.reading import measure
from heedful.measure.manifest import read_audio
from heedful.records import RATE, Audio, Record

CHUNK = RATE // 50
PAUSES = (0.2, 0.6, PAUSE_SECONDS)  # after which hosts end a turn


class TurnEnd(Record):
    hearing: Hearing
    listened: bool  # the turn was suspicious enough for a second listen
    pause_seconds: float
    p50_ms: float
    max_ms: float


def run(file: Path, hearing: Hearing, runs: int) -> Iterator[TurnEnd]:
    speech = read_audio(file)
    warm_up(None, hearing)
    listened = hearing == "deep" and second_listen.suspect(measure(speech), speech) is not None
    for pause in PAUSES:
        stream = np.pad(speech, (RATE // 2, round(pause * RATE)))
        times = 1000 * np.array([_wait(Audio(stream, RATE), hearing) for _ in range(runs)])
        yield TurnEnd(
            hearing=hearing,
            listened=listened,
            pause_seconds=pause,
            p50_ms=round(np.median(times), 1),
            max_ms=round(times.max(), 1),
        )


def _wait(stream: Audio, hearing: Hearing) -> float:
    """From when the last chunk was due, so that a hearing which has fallen behind pays for it."""
    call, due = Call("banking", words="host", hearing=hearing), time.perf_counter()
    for start in range(0, len(stream.samples), CHUNK):
        time.sleep(max((due := due + CHUNK / RATE) - time.perf_counter(), 0))
        call.feed(Audio(stream.samples[start : start + CHUNK], RATE))
    call.end_turn("Yes, send the money to my landlord today.")
    call.check("approve_transfer")
    return time.perf_counter() - due
