"""What is spoken, and how it comes out of the real Piper."""

import re
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CALM, path

from heedful import Audio, Call, Prosody
from heedful.agent import PiperVoice, Tone
from heedful.agent.speakable import sentences, speakable
from heedful.agent.vocalizer import delivery, shape

LINE = (
    "I can help you with that today. We will go through it together. Tell me where you would like to start."
)


def caller(concern=0.0, **prosody):
    return Call().hear(path(CALM), "").model_copy(update={"prosody": Prosody(**prosody), "concern": concern})


@cache
def spoken(emotion):
    manner = delivery(Tone(emotion=emotion, intensity=1), caller())
    parts = [PiperVoice().say(sentence, manner) for sentence in 3 * sentences(LINE)]
    audio = Audio(np.concatenate([part.samples for part in parts]), parts[0].rate)
    heard = Call().hear(audio, "").prosody
    # Not the heard speech time, which takes a cheerful voice's short pauses for speech.
    talking = audio.seconds - len(parts) * manner.pause_seconds
    measures = {"rate": 1 / talking, "pitch": heard.pitch_hz, "pauses": heard.pause_ratio}
    once = Audio(np.concatenate([part.samples for part in parts[:3]]), audio.rate)
    return once, measures | {"level": np.quantile(np.abs(audio.samples), 0.95)}


@pytest.mark.parametrize("soothing", ["gentle", "reassuring"])
@pytest.mark.parametrize(("measure", "sign"), [("rate", 1), ("pitch", 1), ("pauses", -1), ("level", 1)])
def test_the_audio_moves_the_way_the_tone_asks(soothing, measure, sign):
    low, middle, high = (sign * spoken(emotion)[1][measure] for emotion in (soothing, "neutral", "cheerful"))
    assert low < middle < high


@pytest.mark.parametrize("emotion", ["cheerful", "gentle", "reassuring"])
def test_the_recogniser_still_gets_the_words(emotion):
    heard, said = (re.findall(r"\w+", text.lower()) for text in (Call().hear(spoken(emotion)[0]).text, LINE))
    assert sum(word in heard for word in said) >= 0.85 * len(said)


def test_the_delivery_adapts_to_the_caller():
    tone = Tone(emotion="gentle", intensity=0.8)
    usual, unsure = delivery(tone, caller()), delivery(tone, caller(certainty=0.2))
    assert unsure.rate < usual.rate and unsure.pause_seconds > usual.pause_seconds
    assert delivery(tone, caller(energy_change_db=-9)).level_db < usual.level_db
    assert delivery(tone, caller(concern=0.95)).pitch_semitones < usual.pitch_semitones
    assert "gentle" in unsure.instruction and "slow down" in unsure.instruction


def test_a_soothing_reply_does_not_exclaim_and_brackets_become_pauses():
    assert shape("Wait! Send it (amount 5)?", Tone(emotion="calm")) == "Wait. Send it, amount 5?"
    assert shape("Well done!", Tone(emotion="cheerful")) == "Well done!"


@pytest.mark.parametrize(
    "draft",
    [
        "<think>They are scared.</think>I'm here. What happened?",
        "They are scared, so I ask.\n</think>\nI'm here. What happened?",
        "<tone>gentle</tone><note>Sounds frightened.</note> I'm here. What happened?",
        "(gentle, 0.7) I'm here. (intensity 0.5) What happened?",
        "[gentle, 0.7] I'm here. <break time='1s'/> What happened? \U0001f60a",
        "*sighs* I'm **here**. (softly) What happened?",
        'Agent: "I\u2019m here. What happened?"',
        "Voice note: the caller sounds frightened. Slow down.\nI'm here. What happened?",
        "The caller's voice: Sounds frightened.\nI'm here. What happened?",
        "Tone: gentle\n- I'm here.\n- What [happened](http://example.org)?",
        "Sad: I'm here. Reassuring tone: What happened?",
        "Gentle, 0.7 - I'm here. What happened?",
        "Operator: I'm here. What happened?",
        "emotion=sad intensity=0.5 I'm here. What happened?",
        "[Sad]: I'm here. What happened?",
        "**Sad:** I'm here. What happened?",
        '<emotion value="Sad" I\'m here. What happened? </emotion',
        "[gentle, 0.7 I'm here. (softly What happened?",
        "<sad>I'm here. *sighs What happened?",
        "I'm here. I'm here. What happened? And then I would",
    ],
)
def test_no_note_tag_or_markup_is_spoken(draft):
    assert speakable(draft) == "I'm here. What happened?"


@pytest.mark.parametrize(
    "line",
    [
        "Monday: We are closed.",
        "Total: 40 dollars.",
        "Happy birthday!",
        "Dr. Lee is free at 3.30 p.m. on Monday.",
        "It costs $8,400 (plus 2%).",
        "Yes.",
        "Sch\u00f6n, danke!",
    ],
)
def test_ordinary_speech_is_left_alone(line):
    assert speakable(line) == line and sentences(line) == [line]


def test_a_stressed_word_is_kept():
    assert speakable("Please do *not* send it.") == "Please do not send it."


@settings(derandomize=True, max_examples=300)
@given(st.lists(st.sampled_from([*"<>[]{}*`#_\n .?", "<b>", "[[a]]", "word", "more"]) | st.text(max_size=5)))
def test_whatever_is_written_no_markup_character_survives(pieces):
    assert not set(speakable("".join(pieces))) & set("<>[]{}*`#_\n")
