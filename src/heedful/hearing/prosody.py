"""How a turn was spoken, in numbers: PRISM's perceiver, with pitch, and free of the microphone's gain."""

import re

import numpy as np

from heedful.hearing.pitch import Pitch, hertz
from heedful.hearing.spectrum import FRAME_RATE, Spectrum
from heedful.records import Prosody

SHORTEST_PAUSE_SECONDS = 0.2  # shorter gaps are consonants
_FEWEST_PITCH_FRAMES = 6
_SYLLABLE_DIP_DB = 2.5
_WORD = re.compile(r"\w+(?:['\u2019-]\w+)*")
_FILLER = re.compile(r"u+[hm]+|e+r+m*|a+h+|h+m+|mm+")


def measure(spectrum: Spectrum, pitch: Pitch) -> Prosody:
    """All that needs neither words nor earlier turns."""
    sound = np.flatnonzero(spectrum.active)
    span = int(sound[-1] - sound[0] + 1)
    gaps = np.diff(sound) - 1
    paused = int(gaps[gaps >= SHORTEST_PAUSE_SECONDS * FRAME_RATE].sum())
    seconds = (span - paused) / FRAME_RATE

    median = spread = rise = None
    if len(voiced := pitch.voiced) >= _FEWEST_PITCH_FRAMES:
        low, middle, high = np.percentile(voiced, [10, 50, 90]).tolist()
        third = len(voiced) // 3
        median, spread = round(hertz(middle), 1), round(high - low, 2)
        rise = round(float(np.median(voiced[-third:]) - np.median(voiced[:-third])), 2)
    return Prosody(
        speech_seconds=seconds,
        pitch_hz=median,
        pitch_range_semitones=spread,
        pitch_rise_semitones=rise,
        syllables_per_second=round(_syllables(spectrum) / seconds, 2),
        pause_ratio=round(paused / span, 3),
        energy_spread_db=round(float(spectrum.level_db[sound].std()), 1),
    )


def with_words(prosody: Prosody, text: str) -> Prosody:
    words = _WORD.findall(text.casefold())
    if not words or not prosody.speech_seconds:
        return prosody
    rate = len(words) / prosody.speech_seconds
    fillers = sum(bool(_FILLER.fullmatch(word)) for word in words) / len(words)
    certainty = (
        0.55 * float(np.clip((rate - 2) / 4, 0, 1))
        + 0.25 * (1 - prosody.pause_ratio)
        + 0.20 * (1 - min(fillers / 0.2, 1))
    )
    measured = {"words_per_second": rate, "filler_ratio": fillers, "certainty": certainty}
    return prosody.model_copy(update={name: round(value, 3) for name, value in measured.items()})


def _syllables(spectrum: Spectrum) -> int:
    """Peaks of level with a dip between them."""
    smooth = np.convolve(np.pad(np.maximum(spectrum.level_db, -25), 2, "edge"), np.ones(5) / 5, "valid")
    count, rising, turning_point = 1, True, float(smooth[0])
    for level in smooth.tolist():
        if (level > turning_point) == rising:
            turning_point = level
        elif abs(level - turning_point) > _SYLLABLE_DIP_DB:
            rising, turning_point = not rising, level
            count += rising
    return count
