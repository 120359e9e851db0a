"""A live turn with something else in it, and sound that cannot be heard as speech."""

import numpy as np
import pytest
from support import RATE, REAL_AFRAID, REAL_CALM, REAL_CALM_AGAIN, joined, path, samples, saved

from heedful import Call
from heedful.audio import faults
from heedful.hearing import voice
from heedful.hearing.spectrum import trim
from heedful.measure import sounds

pytestmark = pytest.mark.real_speech

TOOL = "approve_transfer"


def live(*parts):
    call = Call("banking", words="off")
    call.feed(joined(0.5, *parts, 1.5))
    return call


def after_a_calm_turn():
    return live(REAL_CALM)


def pcm(*parts):
    return saved(joined(*parts).samples, "s16le", rate=8000)


def test_a_calm_sentence_key_tones_or_distant_talk_do_not_hide_fear():
    fear, calm = trim(samples(REAL_AFRAID)), trim(samples(REAL_CALM_AGAIN))
    tones = faults.key_tones(8, np.random.default_rng(0))
    talk = np.resize(calm / calm.std() * fear.std() / 10, 8 * RATE)
    talk[2 * RATE : 2 * RATE + len(fear)] += fear
    for parts in ([fear, 0.3, calm], [calm, 0.3, fear], [fear, 0.3, tones], [talk]):
        assert "fear" in live(*parts).check(TOOL).cues


@pytest.mark.parametrize("kind", ["dog", "baby", "infant"])
def test_an_animal_or_a_baby_alone_seldom_holds_a_calm_caller(kind):
    files = sounds.split(path("augment/sounds"))[1][kind]
    gain = samples(REAL_CALM).max() / 2
    held = [not live(REAL_CALM, 1.5, trim(samples(file)) * gain).check(TOOL) for file in files]
    assert np.mean(held) <= 0.2


def test_key_tones_and_hold_music_hold_nobody():
    assert len(live(REAL_CALM, 1.5, faults.key_tones(8, np.random.default_rng(0)) / 4).turns) == 1
    music = [samples(file)[: 10 * RATE] for file in path("check/music").iterdir()]
    level = samples(REAL_CALM).std()
    assert sum(not live(REAL_CALM, 1.5, each * level / each.std()).check(TOOL) for each in music) <= 1


@pytest.mark.parametrize("fault", ["PCM as mu-law", "a slipped byte"])
def test_audio_that_is_decoded_wrongly_is_unheard_and_the_cause_is_named(fault, caplog):
    call, data = after_a_calm_turn(), pcm(REAL_AFRAID, 1.5)
    if fault == "a slipped byte":
        call.feed(data[1:], rate=8000, encoding="pcm16")
    else:
        call.feed(data, rate=8000, encoding="mulaw")
    assert not call.check(TOOL) and call.turns[-1].state == "unknown"
    assert caplog.text.count("Check the encoding") == 1
    call.feed(joined(2.0, REAL_CALM_AGAIN, 1.5))
    assert call.turns[-1].state == "resolved"


def test_noise_that_could_cover_the_caller_is_unheard_and_a_quiet_one_is_not(caplog):
    tap = samples("augment/noise/running_tap.opus")[: 4 * RATE]
    tap = tap * samples(REAL_CALM).std() / tap.std()
    assert live(REAL_CALM, 1.5, tap / 10).check(TOOL) and not caplog.text
    assert not live(REAL_CALM, 1.5, tap * 6).check(TOOL) and "noise loud enough" in caplog.text


def test_a_scrap_of_voice_is_no_calm_turn():
    speech = trim(samples(REAL_CALM))
    peak = int(np.abs(speech).argmax())
    call = Call("banking", words="off")
    call.hear(joined(0.5, speech[peak - 400 : peak + 400], 0.5))
    assert not call.check(TOOL)


def test_a_live_turn_is_heard_during_the_pause_that_ends_it(monkeypatch):
    whole, call = live(REAL_AFRAID).turns, Call("banking", words="off")
    stream = joined(0.5, REAL_AFRAID, 1.5).samples
    heard, encode, ended = [], voice.encode, []
    monkeypatch.setattr(voice, "encode", lambda *what: heard.append(start) or encode(*what))
    for start in range(0, len(stream), 320):
        ended += [start] * len(call.feed(joined(stream[start : start + 320])))
    assert call.turns == whole and max(heard) < ended[0] - 0.3 * RATE
