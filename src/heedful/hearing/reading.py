"""One turn's samples to a Reading, in two steps: what any listener would measure, then what it means here."""

from dataclasses import dataclass

import numpy as np

from heedful.audio.activity import has_speech
from heedful.hearing import heads, pitch, prosody, sounds, voice
from heedful.hearing.baseline import PHRASE_SECONDS, Baseline
from heedful.hearing.heads import MARKED, SCORES, Heads, softmax
from heedful.hearing.sounds import Sounds
from heedful.hearing.spectrum import analyse
from heedful.records import EMOTIONS, RATE, Floats, Prosody, Reading

_LIKELY_SPEECH = 0.3  # from the sound head, when Silero agrees
_SURELY_SPEECH = 0.97  # when it does not
_ABSENT = -10.0
_USUAL_SYLLABLE_RATE = 4.5


@dataclass(frozen=True)
class Measured:
    """The costly part of hearing a turn. It does not depend on earlier turns."""

    features: Floats
    voiced_features: Floats
    sounds: Sounds
    prosody: Prosody
    loud_db: float
    has_speech: bool


def measure(samples: Floats, known_speech: bool = False, model: Heads | None = None) -> Measured | None:
    """None for digital silence."""
    if not (spectrum := analyse(samples)):
        return None
    track = pitch.track(spectrum)
    features = voice.encode(spectrum, track)
    return Measured(
        features.turn,
        features.voiced,
        sounds.name(spectrum, features, model or heads.load()),
        prosody.measure(spectrum, track),
        spectrum.loud_db,
        known_speech or has_speech(samples, from_seconds=spectrum.offset),
    )


def read(samples: Floats, start: float, baseline: Baseline, known_speech: bool = False) -> Reading:
    return judge(measure(samples, known_speech), start, start + len(samples) / RATE, baseline)


def judge(measured: Measured | None, start: float, end: float, baseline: Baseline) -> Reading:
    """Also teaches `baseline`, if the turn is unremarkable."""
    nothing = Reading(start=round(start, 3), end=round(end, 3))
    if measured is None:
        return nothing
    model = heads.load()
    logits = baseline.emotion_logits(model, measured.features)
    raw, spoken = evidence(model, measured, logits, baseline)
    scores = dict(zip(SCORES, ((raw - model.score_thresholds) * model.score_scales).tolist(), strict=True))
    shares = softmax(logits / model.temperatures[baseline.calm_turns(model)]).astype(float)
    heard = measured.prosody
    if baseline.level_db is not None:
        heard = heard.model_copy(update={"energy_change_db": round(measured.loud_db - baseline.level_db, 1)})
    found = {"spoken": spoken, "scores": scores, "prosody": heard, "level_db": measured.loud_db}
    reading = nothing.model_copy(update=found)

    if not spoken:
        if reading.sobbing <= 0:
            return nothing
        # The emotion heads know only speech; all that a wordless sob says is that it is one.
        scores |= dict.fromkeys((*MARKED, "flatter", "drawl"), _ABSENT)
        sure = 1 / (1 + np.exp(-reading.sobbing))
        shares = (1 - sure) * shares + sure * (np.array(EMOTIONS) == "sad")
    elif max(reading.sobbing, *(scores[name] for name in MARKED)) < 0:
        baseline.learn(model, measured.features, measured.prosody, measured.loud_db)
    emotions = dict(zip(EMOTIONS, shares.round(4).tolist(), strict=True))
    return reading.model_copy(update={"scores": scores, "emotions": emotions})


def worded(reading: Reading, text: str) -> Reading:
    return reading.model_copy(update={"text": text, "prosody": prosody.with_words(reading.prosody, text)})


def evidence(model: Heads, measured: Measured, logits: Floats, baseline: Baseline) -> tuple[Floats, bool]:
    """Each of SCORES before it is set against ordinary callers, and whether this is speech at all."""
    turn, heard = measured.features, measured.prosody
    # Half the turn alone and half against the baseline: a wrong baseline cannot hide a marked voice.
    raw = model.marked(turn, measured.voiced_features, (logits + model.emotion_logits(turn)) / 2)
    raw |= {
        "burst": measured.sounds.burst,
        "sob": measured.sounds.sob,
        "flatter": baseline.flatter(heard),
        "drawl": 0.0,
    }
    if heard.syllables_per_second and heard.speech_seconds >= PHRASE_SECONDS:
        raw["drawl"] = float(np.log(_USUAL_SYLLABLE_RATE / heard.syllables_per_second))
    spoken = measured.sounds.speech > (_LIKELY_SPEECH if measured.has_speech else _SURELY_SPEECH)
    return np.array([raw[name] for name in SCORES], np.float32), spoken
