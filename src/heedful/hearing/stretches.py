"""A turn in overlapping stretches of the caller's own voice, so that nothing else in it dilutes a cue."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from heedful.hearing import voice
from heedful.hearing.heads import MARKED
from heedful.hearing.pitch import Pitch
from heedful.records import Floats

STRETCH_BLOCKS = 5  # two seconds
# In standard deviations of ordinary callers' scores:
SHORT_DOUBT = 1.1  # for the shortest sound, falling to none at one second. One word says little
MANY_DOUBT = 0.15  # times the log of their number, so that a long turn is not flagged more
LOW_DOUBT = 0.25  # of fear, for each semitone under `LOW_PITCH`. A low, creaky voice only seems to tremble
LOW_PITCH, LOWEST_PITCH = 4, -2  # semitones above 100 Hz


@dataclass(frozen=True)
class Stretch:
    sounding: Floats  # the encoder's features, over the steps that hold sound
    voiced: Floats  # over those with a pitch
    seconds: float  # of sound
    semitones: float  # NaN if it has no pitch
    frames: NDArray[np.intp]  # of the spectrum

    @property
    def short_doubt(self) -> float:
        return SHORT_DOUBT * max(1 - self.seconds, 0)


def split(features: voice.Features, blocks: voice.Blocks, pitch: Pitch) -> list[Stretch]:
    """One for each block at which a whole stretch can start, and one for each phrase that is shorter."""
    whole = windows(blocks)
    short = [each for each in features.by_phrase(blocks) if 1 < len(each) < len(whole[0])]
    return [_stretch(features, each, pitch) for each in whole + short]


def windows(blocks: voice.Blocks) -> list[voice.Blocks]:
    return [
        blocks[start : start + STRETCH_BLOCKS] for start in range(max(len(blocks) - STRETCH_BLOCKS + 1, 1))
    ]


def doubts(stretches: list[Stretch]) -> Floats:
    """(stretches, MARKED): how much is taken off each score."""
    usual = np.array([each.short_doubt for each in stretches]) + MANY_DOUBT * np.log(len(stretches))
    low = LOW_PITCH - np.clip([each.semitones for each in stretches], LOWEST_PITCH, LOW_PITCH)
    of_fear = np.outer(LOW_DOUBT * np.nan_to_num(low), np.array(MARKED) == "fearful")
    return (usual[:, None] + of_fear).astype(np.float32)


def _stretch(features: voice.Features, blocks: voice.Blocks, pitch: Pitch) -> Stretch:
    (sounding, voiced), frames = features.mean(blocks), features.frames(blocks)
    return Stretch(sounding, voiced, float(features.seconds(blocks)[0]), pitch.median(frames), frames)
