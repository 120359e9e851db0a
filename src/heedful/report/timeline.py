"""A self-contained page for recordings: waveform, pitch and cues along time, and each turn's audio."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from heedful.audio import channels
from heedful.audio.decode import Recording
from heedful.audio.encode import web_audio
from heedful.audio.resample import NOTHING
from heedful.errors import one_line
from heedful.guard.policy import Policy
from heedful.hearing import pitch
from heedful.hearing.spectrum import FRAME_RATE, analyse
from heedful.records import CUES, RATE, Floats, Turn, Verdict

_COLUMN = RATE // 50  # samples to a line of the waveform


class JudgedTurn(NamedTuple):
    turn: Turn
    verdicts: list[Verdict]


@dataclass(frozen=True)
class HeardFile:
    name: str
    recording: Recording
    channel: int | None
    turns: list[JudgedTurn]


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def render(files: list[HeardFile], policy: Policy) -> str:
    pages = Environment(loader=PackageLoader("heedful.report"), autoescape=True, undefined=StrictUndefined)
    pages.filters["clock"] = clock
    calls = [{"name": one_line(file.name), "turns": list(_drawn_turns(file))} for file in files]
    return pages.get_template("timeline.html").render(calls=calls, policy=policy, cues=CUES)


def _drawn_turns(file: HeardFile) -> Iterator[dict[str, Any]]:
    for (turn, verdicts), samples in zip(file.turns, _clips(file), strict=True):
        samples = samples * np.float32(0.9 / (np.abs(samples).max() + 1e-9))
        yield {
            "turn": turn,
            "verdicts": verdicts,
            "audio": web_audio(samples),
            "wave": _wave(samples),
            "pitch": _pitch(samples),
        }


def _clips(file: HeardFile) -> Iterator[Floats]:
    """Each turn's samples, reading the recording once and holding no more than a turn of it."""
    blocks, held, first = channels.stream(file.recording, file.channel), NOTHING, 0
    for turn, _ in file.turns:
        start, end = round(turn.start * RATE), round(turn.end * RATE)
        while first + len(held) < end and (block := next(blocks, None)) is not None:
            spare = min(max(start - first, 0), len(held))
            held, first = np.concatenate([held[spare:], block]), first + spare
        yield held[start - first : end - first]


def _wave(samples: Floats) -> str:
    """An SVG path: x in seconds, y from -1 to 1."""
    peaks = np.maximum.reduceat(np.abs(samples), np.arange(0, len(samples), _COLUMN))
    top = [(index * _COLUMN / RATE, peak) for index, peak in enumerate(peaks.tolist())]
    outline = top + [(x, -peak) for x, peak in reversed(top)]
    return "M" + " ".join(f"{x:.2f} {y:.2f}" for x, y in outline) + "Z"


def _pitch(samples: Floats) -> str:
    """An SVG path: x in seconds, y in semitones above 100 Hz."""
    if not (spectrum := analyse(samples)):
        return ""
    commands, last = [], np.nan
    for index, value in enumerate(pitch.track(spectrum).semitones.tolist()):
        if not np.isnan(value):
            seconds = spectrum.offset + index * pitch.STEP / FRAME_RATE
            commands.append(f"{'L' if abs(value - last) < 3 else 'M'}{seconds:.2f} {value:.1f}")
        last = value
    return "".join(commands)
