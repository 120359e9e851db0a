"""Cutting streams and files into turns."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    AFRAID,
    CALM,
    ORDER,
    RATE,
    REAL_CALM,
    joined,
    path,
    rows,
    samples,
    saved,
)

from heedful import Audio, Call
from heedful.audio import activity
from heedful.audio.runtime import session
from heedful.hearing.spectrum import analyse
from training import speech_detector


def turns_of(audio, **options):
    return list(Call(words="off").hear_recording(audio, **options))


def trimmed(name):
    return analyse(samples(name)).samples


def loudest(clip, seconds):
    length = int(seconds * RATE)
    return max((clip[i : i + length] for i in range(0, len(clip) - length, 160)), key=np.std)


@pytest.mark.parametrize(("pause", "count"), [(0.2, 1), (0.6, 1), (1.2, 2), (20.0, 2)])
def test_a_short_pause_does_not_split_a_turn(pause, count):
    assert len(turns_of(joined(0.5, trimmed(ORDER), pause, trimmed(ORDER), 0.5))) == count


@pytest.mark.real_speech
@pytest.mark.parametrize("padding", [0.0, 2.0])
def test_a_300_ms_word_is_a_turn(padding):
    words = [loudest(samples(row["path"]), 0.3) for row in rows("phone", "test") if row["text"] == "Voyager"][
        :20
    ]
    assert sum(len(turns_of(joined(padding, word, padding))) == 1 for word in words) >= 19


@pytest.mark.real_speech
def test_a_sob_without_words_is_a_turn():
    sobs = [row["path"] for row in rows("emogator", "test", "sadness")[::7]]
    found = [turns_of(joined(REAL_CALM, 2.0, sob, 2.0))[1:] for sob in sobs]
    assert sum(any("distress" in turn.flags for turn in turns) for turns in found) >= 0.7 * len(sobs)


@pytest.mark.real_speech
@pytest.mark.parametrize("noise", ["doing_the_dishes", "exercise_bike", "pink_noise", "running_tap"])
def test_background_noise_is_no_turn(noise):
    assert turns_of(path(f"augment/noise/{noise}.opus")) == []


def test_someone_who_never_pauses_is_heard_in_pieces():
    turns = turns_of(joined(*[trimmed(ORDER)] * 20))
    assert len(turns) == 3
    assert all(turn.end - turn.start < 30.1 for turn in turns)
    assert [turn.end for turn in turns[:-1]] == pytest.approx([turn.start for turn in turns[1:]])


@pytest.mark.real_speech
@pytest.mark.parametrize("name", ["MUL1423", "SNG0072", "SNG0480"])
def test_turns_cover_the_callers_words(name):
    turns = turns_of(path(f"check/calls/{name}.flac"), channel=0)
    words = [
        word for word in json.loads(path(f"check/calls/{name}.json").read_text()) if word["speaker"] == "A"
    ]
    covered = [any(t.start <= (word["start"] + word["end"]) / 2 <= t.end for t in turns) for word in words]
    assert np.mean(covered) >= 0.95
    assert sum(turn.end - turn.start for turn in turns) < 0.75 * turns[-1].end


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    sizes=st.lists(st.sampled_from([0, 1, 7, 160, 321, 4096, 50_001]), min_size=1, max_size=6),
    format=st.sampled_from([("s16le", 16_000), ("s16le", 44_100), ("mulaw", 8000), ("alaw", 8000)]),
)
def test_chunks_of_any_size_give_the_same_turns_as_the_file(sizes, format):
    encoding, rate = format
    data = saved(joined(0.3, CALM, 1.5, AFRAID, 1.5).samples, encoding, f"pcm_{encoding}", rate)
    call, fed, position = Call(words="off"), [], 0
    while position < len(data):
        for size in [*sizes, 999]:
            fed += call.feed(data[position : position + size], rate=rate, encoding=encoding)
            position += size
    assert fed == call.turns == turns_of(data, rate=rate, encoding=encoding)
    assert len(fed) == 2


def test_the_host_can_end_a_turn():
    call = Call()
    assert call.feed(Audio(trimmed(ORDER), RATE)) == []
    assert call.end_turn("A coffee.").text == "A coffee."
    call.feed(joined(1.0))
    assert call.end_turn().state == "unknown"


def test_our_form_of_the_speech_detector_agrees_with_the_original():
    frames = np.resize(samples(ORDER), (100, 576))
    inputs = {"input": frames, **dict.fromkeys("hc", np.zeros((1, 1, 128), np.float32))}
    ours, original = (session(file).run(None, inputs) for file in (activity.MODEL, speech_detector.ORIGINAL))
    assert original[0].min() < 0.1 and original[0].max() > 0.9
    assert all(np.allclose(a.ravel(), b.ravel(), atol=1e-3) for a, b in zip(ours, original, strict=True))
