"""A self-contained page for recordings: what was found, then waveform, pitch and cues along time."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from heedful.audio import channels
from heedful.audio.decode import Recording
from heedful.audio.encode import web_audio
from heedful.audio.resample import NOTHING
from heedful.errors import one_line
from heedful.guard.phrasing import telling
from heedful.guard.policy import Policy
from heedful.hearing import pitch
from heedful.hearing.spectrum import FRAME_RATE, analyse
from heedful.records import CUES, RATE, Floats, Turn, Verdict
from heedful.report import pages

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
    warning: str | None = None  # a reason to doubt what was heard
    error: str | None = None  # why it was not heard to its end


def render(files: list[HeardFile], policy: Policy) -> str:
    sounds: dict[str, str] = {}
    calls = [_drawn_call(file, policy, sounds) | {"number": number} for number, file in enumerate(files)]
    return pages.render("heedful.report", "timeline.html", sounds, calls=calls, policy=policy, cues=CUES)


def _drawn_call(file: HeardFile, policy: Policy, sounds: dict[str, str]) -> dict[str, Any]:
    turns = [
        {"turn": turn, "verdicts": verdicts} | _found(turn, policy) | _drawn_sound(samples, sounds)
        for (turn, verdicts), samples in zip(file.turns, _clips(file), strict=True)
    ]
    held = (verdict.tool for _, verdicts in file.turns for verdict in verdicts if not verdict.allowed)
    return {
        "name": one_line(file.name),
        "warning": file.warning,
        "error": file.error,
        "turns": turns,
        "found": sorted((each for each in turns if each["found"]), key=itemgetter("weight"), reverse=True),
        "held": list(dict.fromkeys(held)),
    }


def _found(turn: Turn, policy: Policy) -> dict[str, Any]:
    """The cues worth naming, and how much they matter: any that holds a tool outweighs all that do not."""
    holding = [cue for tool in policy.tools for cue in policy.flags(turn.cues, tool)]
    cues = list(dict.fromkeys(holding + telling(turn.flags)))
    return {"found": cues, "weight": (bool(holding), turn.concern)}


def _drawn_sound(samples: Floats, sounds: dict[str, str]) -> dict[str, Any]:
    if not len(samples):  # a turn that only marks speech which may have been missed
        return {"sound": None, "wave": "", "pitch": ""}
    samples = samples * np.float32(0.9 / (np.abs(samples).max() + 1e-9))
    sounds[key := f"t{len(sounds)}"] = web_audio(samples)
    return {"sound": key, "wave": _wave(samples), "pitch": _pitch(samples)}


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
