"""A turn in overlapping stretches of the caller's own voice, so that nothing else in it dilutes a cue."""

from dataclasses import dataclass

import numpy as np

from heedful.hearing import voice
from heedful.records import Floats

STRETCH_BLOCKS = 5  # two seconds
# In standard deviations of ordinary callers' scores:
SHORT_DOUBT = 1.0  # for the shortest sound, falling to none at one second. One word says little
MANY_DOUBT = 0.15  # times the log of their number, so that a long turn is not flagged more


@dataclass(frozen=True)
class Stretch:
    sounding: Floats  # the encoder's features, over the steps that hold sound
    voiced: Floats  # over those with a pitch
    seconds: float  # of sound


def _stretch(features: voice.Features, blocks: voice.Blocks) -> Stretch:
    seconds = float(features.weights[blocks, 0].sum()) * voice.BLOCK_SECONDS / voice.BLOCK
    sounding, voiced = features.mean(blocks)
    return Stretch(sounding, voiced, seconds)


def split(features: voice.Features, blocks: voice.Blocks) -> list[Stretch]:
    """One for each block at which a whole stretch can start; a short turn is one stretch."""
    starts = np.arange(max(len(blocks) - STRETCH_BLOCKS + 1, 1))
    return [_stretch(features, blocks[start : start + STRETCH_BLOCKS]) for start in starts]


def doubts(stretches: list[Stretch]) -> Floats:
    """How much is taken off each one's score."""
    short = np.clip([1 - stretch.seconds for stretch in stretches], 0, 1)
    return (SHORT_DOUBT * short + MANY_DOUBT * np.log(len(stretches))).astype(np.float32)
