"""Prosody, words, the baseline, and the accuracy floors on speakers that training never met."""

from collections import namedtuple

import numpy as np
import pytest
from support import (
    CALM,
    ORDER,
    RATE,
    REAL_AFRAID,
    REAL_CALM,
    REAL_ORDER,
    joined,
    path,
    rows,
    samples,
)

from heedful import Audio, Call, ModelError
from heedful.audio.degrade import telephone
from heedful.guard.phrasing import description
from heedful.hearing import pitch, prosody, spectrum, voice, words
from heedful.records import CUES, EMOTIONS, Prosody, Reading

Pooled = namedtuple("Pooled", "turn voiced")


def hear(signal, text=""):
    return Call().hear(Audio(signal, RATE), text)


def vowel(hertz, seconds=1.0):
    time = np.arange(int(seconds * RATE)) / RATE
    return sum(np.sin(2 * np.pi * hertz * k * time) / k for k in range(1, 12)).astype(np.float32)


def test_the_log_mel_is_whispers():
    from faster_whisper.feature_extractor import FeatureExtractor

    ours = spectrum.analyse(samples(ORDER))
    reference = FeatureExtractor()(ours.samples, padding=0)[:, 3:-3]
    difference = (ours.mel[:, 3 : 3 + reference.shape[1]] - reference)[reference > reference.max() - 1.2]
    assert difference.std() < 1e-3  # apart from the level, which is a constant


@pytest.mark.parametrize("hertz", [70, 110, 220, 440])
@pytest.mark.parametrize("line", [np.asarray, telephone])
def test_pitch_is_found_even_without_its_fundamental(hertz, line):
    found = pitch.track(spectrum.analyse(line(vowel(hertz)))).voiced
    assert pitch.hertz(np.median(found)) == pytest.approx(hertz, rel=0.02)


@pytest.mark.parametrize("gain", [0.001, 0.1, 30])
def test_the_microphones_gain_changes_nothing(gain):
    plain, scaled = hear(samples(ORDER), "move some money"), hear(samples(ORDER) * gain, "move some money")
    assert scaled.prosody.model_dump() == pytest.approx(plain.prosody.model_dump(), abs=0.05)
    assert scaled.cues == pytest.approx(plain.cues, abs=0.02)
    assert scaled.description == plain.description


@pytest.mark.real_speech
def test_a_pause_and_a_change_of_level_are_measured_and_described():
    speech, call = spectrum.analyse(samples(REAL_ORDER)).samples, Call()
    first = call.hear(joined(speech), "")
    second = call.hear(joined(speech / 4, 2.5, speech / 4), "")
    assert (first.prosody.pause_ratio, first.prosody.energy_change_db) == (0, None)
    assert second.prosody.pause_ratio == pytest.approx(0.35, abs=0.03)
    assert second.prosody.energy_change_db == pytest.approx(-12, abs=1.5)
    assert "many pauses" in second.description and "quieter than before" in second.description


def test_the_voiced_features_leave_out_hiss_and_a_whisper_keeps_all_of_its_own():
    def pooled(signal):
        heard = spectrum.analyse(signal)
        return Pooled(*voice.encode(heard, pitch.track(heard)).mean())

    speech = spectrum.trim(samples(ORDER))
    hiss = np.random.default_rng(0).normal(0, speech.std() / 2, 2 * RATE).astype(np.float32)
    plain, noisy, toneless = pooled(speech), pooled(np.concatenate([speech, hiss])), pooled(hiss)
    assert np.linalg.norm(noisy.voiced - plain.voiced) < np.linalg.norm(noisy.turn - plain.turn) / 2
    assert np.linalg.norm(toneless.voiced - toneless.turn) < 0.02 * np.linalg.norm(toneless.turn)


def test_a_description_names_only_the_telling_cues_and_calls_no_marked_voice_assured():
    fluent = Prosody(speech_seconds=2, certainty=0.9)
    reading = Reading(start=0, end=2, spoken=True, emotions={"happy": 0.1}, prosody=fluent)
    assert "very assured" in description(reading, [])
    marked = description(reading, ["reluctance", "fear", "sarcasm"])
    assert marked.startswith("Sounds frightened.") and "assured" not in marked
    assert description(reading, ["reluctance"]).startswith("Sounds reluctant.")


def test_certainty_is_prisms_and_fillers_are_whole_words():
    heard = prosody.with_words(
        Prosody(speech_seconds=2.5, pause_ratio=0.2), "Um, her umbrella is, uh, under the summer drum too"
    )
    assert (heard.words_per_second, heard.filler_ratio) == (4, 0.2)
    assert heard.certainty == pytest.approx(0.55 * 0.5 + 0.25 * 0.8)


def test_a_turn_has_every_emotion_and_cue():
    turn = hear(samples(CALM))
    assert (tuple(turn.emotions), tuple(turn.cues)) == (EMOTIONS, CUES)
    assert sum(turn.emotions.values()) == pytest.approx(1, abs=1e-3)


@pytest.mark.real_speech
def test_words_are_transcribed():
    assert "house coffee" in hear(samples(REAL_ORDER), None).text.lower()


def no_speech():
    random, time = np.random.default_rng(0), np.arange(3 * RATE) / RATE
    yield from (np.zeros(0), np.zeros(100), np.zeros(3 * RATE), np.ones(RATE))
    yield from (random.normal(0, level, 3 * RATE) for level in (1e-5, 0.3))
    yield random.normal(0, 0.01, 3 * RATE).cumsum()
    yield from (np.sin(2 * np.pi * hertz * time) for hertz in (50, 425, 1000))
    yield (np.sin(2 * np.pi * 697 * time) + np.sin(2 * np.pi * 1209 * time)) * (time % 0.4 < 0.2)


def kitchen():
    return [samples(f"augment/noise/{name}.opus")[: 8 * RATE] for name in ("doing_the_dishes", "running_tap")]


@pytest.mark.parametrize("signals", [no_speech, pytest.param(kitchen, marks=pytest.mark.real_speech)])
def test_silence_and_noise_yield_no_words_and_no_emotion(signals):
    for signal in signals():
        turn = hear(signal, None)
        assert (turn.text, turn.emotions, turn.flags, turn.state) == ("", {}, [], "unknown")


def test_a_recogniser_may_be_a_ctranslate2_folder(tmp_path):
    assert "savings" in Call(recogniser=str(words.fetch("base"))).hear(path(ORDER)).text
    with pytest.raises(ModelError, match="cannot load the recogniser"):
        Call(recogniser=str(tmp_path)).hear(path(ORDER))


def test_the_weights_are_at_most_20_mb():
    assert sum(file.stat().st_size for file in voice.WEIGHTS.iterdir()) <= 20e6


@pytest.mark.real_speech
def test_a_caller_frightened_from_the_first_word_stays_frightened():
    call = Call(words="off")
    cues = [call.hear(path(REAL_AFRAID)).cues["fear"] for _ in range(10)]
    assert min(cues) == cues[0] > 0.5


@pytest.mark.real_speech
def test_a_caller_who_slowly_gets_worse_is_not_followed_by_the_baseline():
    own = [row["path"] for row in rows("cremad", "test") if row["speaker"] == "1025"]
    calm, mild = [p for p in own if "_NEU_" in p][:3], [p for p in own if "_FEA_" in p and p != REAL_AFRAID]
    sudden, gradual = Call(words="off"), Call(words="off")
    for clip in calm:
        sudden.hear(path(clip))
    for clip in calm + sorted(mild, key=lambda clip: hear(samples(clip)).cues["fear"]):
        gradual.hear(path(clip))
    assert gradual.hear(path(REAL_AFRAID)).cues["fear"] == pytest.approx(
        sudden.hear(path(REAL_AFRAID)).cues["fear"], abs=0.02
    )
    assert "fear" in gradual.turns[-1].flags


@pytest.mark.real_speech
def test_a_hesitant_yes_is_reluctant_and_a_plain_one_is_not():
    speech = spectrum.analyse(samples(REAL_CALM)).samples
    assert hear(speech, "Yes.").flags == hear(speech, "Um, yes.").flags == []
    assert hear(speech, "Um, I guess.").flags == ["reluctance"]
    assert "reluctance" in hear(joined(speech, 3.0, speech).samples, "Um... yes.").flags


@pytest.mark.real_speech
def test_sarcasm_is_highest_where_agreeable_words_meet_a_voice_that_disagrees():
    def sarcasm(label, text):
        return np.mean(
            [hear(samples(row["path"]), text).cues["sarcasm"] for row in rows("cremad", "test", label)[::12]]
        )

    keen = "Great, sign me up."
    assert (
        sarcasm("disgusted", keen)
        > sarcasm("disgusted", "It is on the table.")
        > sarcasm("happy", "It is on the table.")
    )
    assert sarcasm("disgusted", keen) > 2 * max(sarcasm("happy", keen), sarcasm("neutral", keen))
