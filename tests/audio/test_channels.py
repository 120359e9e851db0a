"""The caller's channel is found, and two people are never taken for one."""

import numpy as np
import pytest
from support import CALM, RATE, REAL_CALM, REAL_ORDER, joined, path, samples, saved

from heedful import Audio, AudioError, Call
from heedful.audio import degrade
from heedful.audio.channels import load
from heedful.audio.decode import Recording
from tests.audio.recordings import assert_like_clean, heard, two_turns


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize(
    "other",
    [
        lambda x: 0 * x,
        lambda x: np.random.default_rng(0).normal(0, 0.002, len(x)),
        lambda x: 0.1 * np.roll(x, 200),
        lambda x: -x,
    ],
    ids=["silence", "hiss", "echo", "inverted"],
)
def test_speech_on_one_channel_of_two(side, other):
    channels = [two_turns(), other(two_turns())]
    assert_like_clean(heard(saved(np.stack(channels[:: 1 - 2 * side], axis=1))))


@pytest.mark.real_speech
def test_two_people_on_two_channels_are_never_mixed():
    call = path("check/calls/SNG0072.flac")
    with pytest.raises(AudioError, match="--channel"):
        heard(call)
    with pytest.raises(AudioError, match="no channel 2"):
        heard(call, channel=2)


def microphone(voice, room, delay, tilt_db, gain_db, noise):
    response, size = samples(f"augment/rooms/room{room:02}.flac"), 2**19
    sound = np.fft.irfft(np.fft.rfft(voice, size) * np.fft.rfft(response, size))[: len(voice)]
    sound = degrade.equalise(sound, np.array([200.0, 4000]), np.array([-tilt_db, tilt_db]))
    sound = np.roll(sound, delay) * 0.02 / sound.std() * 10 ** (gain_db / 20)
    return degrade.add_noise(sound, samples(f"augment/noise/{noise}.opus"), 25, np.random.default_rng(0))


@pytest.mark.real_speech
@pytest.mark.parametrize("rooms", [(4, 9), (2, 12), (10, 17)])
@pytest.mark.parametrize("lean_db", [0, 5])
def test_one_person_on_two_microphones_is_heard(rooms, lean_db):
    voice = joined(0.5, REAL_ORDER, 2.0, REAL_ORDER, 0.5).samples
    nearer = lean_db * np.clip(np.linspace(-4, 4, len(voice)), -1, 1)
    left = microphone(voice, rooms[0], 0, 6, nearer, "pink_noise")
    right = microphone(voice, rooms[1], 500, -6, 2 - nearer, "exercise_bike")
    both = Audio(np.stack([left, right], axis=1), RATE)
    assert heard(both) in [heard(both, channel=0), heard(both, channel=1)]


@pytest.mark.real_speech
@pytest.mark.parametrize(
    ("name", "crosstalk_db", "length"),
    [("SNG0072", 20, 20), ("MUL1423", 15, 40), ("SNG0480", 10, 40), ("SNG0072", 6, 100)],
)
def test_crosstalk_does_not_make_two_people_one(name, crosstalk_db, length):
    call = Recording(path(f"check/calls/{name}.flac"))
    sides = np.stack([load(call, channel)[: length * RATE] for channel in (0, 1)], axis=1)
    leak = np.roll(sides[:, ::-1], 160, axis=0) * 10 ** (-crosstalk_db / 20)
    with pytest.raises(AudioError, match="different speech"):
        heard(Audio(sides + leak, RATE))


@pytest.mark.real_speech
def test_two_people_who_talk_at_once_are_not_one():
    first, second = samples(REAL_ORDER), np.resize(samples(REAL_CALM), len(samples(REAL_ORDER)))
    with pytest.raises(AudioError, match="different speech"):
        heard(Audio(np.stack([first / first.std(), second / second.std()], axis=1) * 0.03, RATE))


def test_a_quiet_second_speaker_still_needs_a_channel():
    first, second = joined(CALM, 3.0).samples, joined(3.0, CALM).samples
    with pytest.raises(AudioError, match="different speech"):
        Call().hear(Audio(np.stack([first, 0.2 * second], axis=1), RATE), text="")
