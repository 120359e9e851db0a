"""A clean recording, which every other form of it must be heard like."""

import pytest
from support import AFRAID, ORDER, joined, saved

from heedful import Call


def two_turns():
    return joined(0.5, ORDER, 1.0, AFRAID, 0.5).samples


def heard(source, **options):
    return list(Call("banking", words="off").hear_recording(source, **options))


def assert_like_clean(turns):
    assert ["fear" in turn.flags for turn in turns] == [False, True]
    for turn, clean in zip(turns, heard(saved(two_turns())), strict=True):
        assert (turn.start, turn.end) == pytest.approx((clean.start, clean.end), abs=0.5)
        assert turn.prosody.pitch_hz == pytest.approx(clean.prosody.pitch_hz, rel=0.06)
