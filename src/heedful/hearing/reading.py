"""One turn's samples to a Reading, in two steps: what any listener would measure, then what it means here."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from heedful.audio.activity import has_speech
from heedful.hearing import heads, pitch, pressure, prosody, sounds, speakers, stretches, voice
from heedful.hearing.baseline import PHRASE_SECONDS, Baseline
from heedful.hearing.correction import Correction
from heedful.hearing.heads import MARKED, SCORES, Heads, softmax
from heedful.hearing.sounds import Sounds
from heedful.hearing.spectrum import analyse
from heedful.hearing.stretches import Stretch
from heedful.records import EMOTIONS, Floats, Prosody, Reading

_LIKELY_SPEECH = 0.2  # from the sound head, when Silero agrees
_SURELY_SPEECH = 0.9  # when it does not
_SHORTEST_WORD_SECONDS = 0.12
_ABSENT = -10.0
_USUAL_SYLLABLE_RATE = 4.5
_GARBLED_SECONDS, _NOISE_SECONDS = 0.8, 1.6  # less is a click, or a door
_COVERING_DB = 3  # sound that is no further than this under the caller's voice may have covered it


@dataclass(frozen=True)
class Measured:
    """The costly part of hearing a turn. It does not depend on earlier turns."""

    features: Floats  # of the whole turn
    stretches: list[Stretch]
    phrases: list[speakers.Phrase]
    overlap: float
    second_opinion: float  # on whether its phrases are by two people
    sounds: Sounds
    prosody: Prosody
    loud_db: float
    offset: float  # seconds trimmed from the start
    spoken: bool  # speech, as against a sob, a cough or a noise


def measure(samples: Floats, known_speech: bool = False, model: Heads | None = None) -> Measured | None:
    """None for digital silence, or tones."""
    if not (spectrum := analyse(samples)):
        return None
    track = pitch.track(spectrum)
    features, heard = voice.encode(spectrum, track), prosody.measure(spectrum, track)
    named = sounds.name(spectrum, features, model := model or heads.load())
    spoken = heard.speech_seconds >= _SHORTEST_WORD_SECONDS and named.speech > _LIKELY_SPEECH
    if spoken and not known_speech and named.speech <= _SURELY_SPEECH:
        spoken = has_speech(samples, from_seconds=spectrum.offset)
    phrases = speakers.phrases(features, named.talk, track, spectrum.loud_db)
    return Measured(
        features=features.mean()[0],
        stretches=stretches.split(features, named.own, track),
        phrases=phrases,
        second_opinion=speakers.second_opinion(phrases, spectrum.samples, model),
        overlap=speakers.overlap(features, model),
        sounds=named,
        prosody=heard,
        loud_db=spectrum.loud_db,
        offset=spectrum.offset,
        spoken=spoken,
    )


def judge(
    measured: Measured | None,
    start: float,
    end: float,
    baseline: Baseline,
    correction: Correction | None = None,
) -> Reading:
    """Also teaches `baseline`, if the turn is unremarkable."""
    nothing = Reading(start=round(start, 3), end=round(end, 3))
    if measured is None:
        return nothing
    nothing = nothing.model_copy(update={"obscured": _obscured(measured, baseline)})
    model, spoken = heads.load(), measured.spoken
    raw = evidence(model, measured, baseline, correction)
    scores = dict(zip(SCORES, ((raw - model.score_thresholds) * model.score_scales).tolist(), strict=True))
    logits = baseline.emotion_logits(model, measured.features)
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
    elif not reading.obscured:
        scores |= _other_voices(model, measured, baseline)
        if max(reading.sobbing, scores["second_voice"], *(scores[name] for name in MARKED)) < 0:
            baseline.learn(model, measured.features, measured.prosody, measured.loud_db)
    emotions = dict(zip(EMOTIONS, shares.round(4).tolist(), strict=True))
    return reading.model_copy(update={"scores": scores, "emotions": emotions})


def worded(reading: Reading, text: str) -> Reading:
    return reading.model_copy(update={"text": text, "prosody": prosody.with_words(reading.prosody, text)})


def with_pressure(reading: Reading, examples: tuple[str, ...] = ()) -> Reading:
    """With the pressure that its words show. `examples` are a policy's own."""
    if not reading.text:
        return reading
    log_odds, kind = pressure.find(reading.text, examples)
    return reading.model_copy(update={"scores": reading.scores | {"pressure": log_odds}, "pressure": kind})


def marked(model: Heads, measured: Measured, baseline: Baseline) -> Floats:
    """(stretches, MARKED). Half is against the baseline and half not, so a wrong one cannot hide a cue."""
    rows = []
    for stretch in measured.stretches:
        logits = (
            baseline.emotion_logits(model, stretch.sounding) + model.emotion_logits(stretch.sounding)
        ) / 2
        rows.append(model.marked(stretch.sounding, stretch.voiced, logits))
    return np.array(rows)


def by_stretch(model: Heads, measured: Measured, baseline: Baseline) -> Floats:
    """`marked`, less the doubt about each stretch."""
    return marked(model, measured, baseline) - stretches.doubts(measured.stretches) * model.marked_spreads


def evidence(
    model: Heads, measured: Measured, baseline: Baseline, correction: Correction | None = None
) -> Floats:
    """Each of SCORES, before it is set against ordinary callers. The strongest stretch decides."""
    heard, scores = measured.prosody, by_stretch(model, measured, baseline)
    if correction:
        scores += correction.shifts(np.array([stretch.sounding for stretch in measured.stretches]))
    raw = dict(zip(MARKED, scores.max(axis=0).tolist(), strict=True))
    raw |= {"burst": measured.sounds.burst, "sob": measured.sounds.sob, "flatter": baseline.flatter(heard)}
    raw["drawl"] = 0.0
    if heard.syllables_per_second and heard.speech_seconds >= PHRASE_SECONDS:
        raw["drawl"] = float(np.log(_USUAL_SYLLABLE_RATE / heard.syllables_per_second))
    return np.array([raw[name] for name in SCORES], np.float32)


def voice_evidence(
    model: Heads, measured: Measured, baseline: Baseline
) -> tuple[Floats, list[speakers.Voiceprint]]:
    """Of somebody speaking over the caller, beside them, and in their place; and the turn's voiceprints."""
    turn, earlier = (
        [speakers.voiceprint(phrase, model) for phrase in measured.phrases],
        baseline.voices(model),
    )
    beside = speakers.beside(turn, earlier, model) + measured.second_opinion
    return np.array([measured.overlap, beside, speakers.instead(turn, earlier, model)], np.float32), turn


def _other_voices(model: Heads, measured: Measured, baseline: Baseline) -> dict[str, float]:
    """A doubt that is too faint to flag is enough to ask a question again."""
    raw, voiceprints = voice_evidence(model, measured, baseline)
    second = float((raw - model.speaker_thresholds).max())
    if voiceprints and second < 0:
        baseline.learn_voice(model, voiceprints[0])
    return {"second_voice": second, "other_voice": max(second, float(raw[-1] - model.answer_threshold))}


def _obscured(measured: Measured, baseline: Baseline) -> Literal["garbled", "noise"] | None:
    usual, found = baseline.level_db, measured.sounds
    if usual is not None and measured.loud_db < usual - _COVERING_DB:
        return None
    if found.garbled_seconds >= _GARBLED_SECONDS:
        return "garbled"
    return (
        "noise"
        if usual is not None and not measured.spoken and found.noise_seconds >= _NOISE_SECONDS
        else None
    )
