"""Settings chosen on the dev split: where ordinary ends, and how sure a probability may be."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from heedful.audio.degrade import telephone
from heedful.hearing import deep, second_listen
from heedful.hearing.baseline import Baseline
from heedful.hearing.heads import MARKED, MAX_CALM_TURNS, SCORES, Heads, softmax
from heedful.hearing.reading import Measured, evidence, marked, measure, voice_evidence
from heedful.records import EMOTIONS
from training.corpus import Corpus, Row

FIELDS = (
    "temperatures",
    "score_thresholds",
    "score_scales",
    "marked_spreads",
    "speaker_thresholds",
    "answer_threshold",
    "deep_bias",
)

# The share of ordinary telephone turns that may pass each threshold.
FALSE_RATES = {"angry": 0.001, "disgusted": 0.01, "flatter": 0.002, "drawl": 0.02}
# So rare a share is one clip of the dev calls. These scores are near enough normal to use every stretch.
FALSE_STRETCHES = {"fearful": 0.001, "sad": 0.003}
FALSE_SOBS = 0.003
FALSE_VOICES = (0.003, 0.005, 0.0005)  # over the caller, beside them, and in their place
FALSE_ANSWERS = 0.02  # taken for somebody else's
SUSPECTS = 0.2  # the share of ordinary turns against which the deep score is set
FALSE_LAUGHS = 0.115
LOG_ODDS_PER_DEVIATION = 2.0
SOB_SCALE = 2.0

Clip = tuple[Row, bool, Measured]  # the flag says that it went through `telephone`


def jobs(corpus: Corpus) -> list[Row]:
    bursts = [row for row in corpus.select("dev", "emogator") if row["label"] == "amusement"]
    return corpus.select("dev", "phone", "cremad") + bursts


def make(corpus: Corpus, heads: Heads, row: Row) -> list[Clip]:
    samples = corpus.audio(row)
    versions = [(False, measure(samples, model=heads)), (True, measure(telephone(samples), model=heads))]
    return [(row, by_phone, measured) for by_phone, measured in versions if measured]


def choose(heads: Heads, clips: list[Clip]) -> Heads:
    phone = [measured for row, _, measured in clips if row["corpus"] == "phone"]
    stretches = np.concatenate([marked(heads, measured, Baseline()) for measured in phone])
    heads = replace(heads, marked_spreads=stretches.std(axis=0))
    ordinary = np.concatenate([_evidence(heads, call) for call in _calls(clips)])
    thresholds = {
        name: np.quantile(ordinary[:, SCORES.index(name)], 1 - rate) for name, rate in FALSE_RATES.items()
    }
    for name, rate in FALSE_STRETCHES.items():
        scores = stretches[:, MARKED.index(name)]
        thresholds[name] = NormalDist(scores.mean(), scores.std()).inv_cdf(1 - rate)
    scales = {name: LOG_ODDS_PER_DEVIATION / ordinary[:, SCORES.index(name)].std() for name in thresholds}

    burst, sob = SCORES.index("burst"), SCORES.index("sob")
    laughs = np.concatenate(
        [_evidence(heads, [clip]) for row, _, clip in clips if row["label"] == "amusement"]
    )
    thresholds["sob"] = np.quantile(laughs[:, sob], 1 - FALSE_LAUGHS)
    thresholds["burst"] = np.quantile(ordinary[:, burst], 1 - FALSE_SOBS)
    heads = replace(
        heads,
        temperatures=np.array([_temperature(heads, clips, turns) for turns in range(MAX_CALM_TURNS + 1)]),
        score_thresholds=np.array([thresholds[name] for name in SCORES]),
        score_scales=np.array([scales.get(name, SOB_SCALE) for name in SCORES]),
    )
    # A speaker's calls are run together: their different handsets stand in for a line that changes.
    voices = np.array(
        [row for call in _calls(clips, by_speaker=True) for row in _voice_evidence(heads, call)]
    )
    # A wrong doubt about an answer costs only a second question, so each call is taken alone.
    answers = [row[-1] for call in _calls(clips) for row in _voice_evidence(heads, call)]
    return replace(
        heads,
        speaker_thresholds=np.array(
            [np.quantile(each, 1 - rate) for each, rate in zip(voices.T, FALSE_VOICES, strict=True)]
        ),
        answer_threshold=np.quantile(answers, 1 - FALSE_ANSWERS),
    )


def suspects(heads: Heads, clips: list[Clip]) -> list[Row]:
    """The ordinary turns that sound most like fear, which are those that the deep hearing meets."""
    fear = {
        row["path"]: (evidence(heads, measured, Baseline())[SCORES.index("fearful")], row)
        for row, by_phone, measured in clips
        if row["corpus"] == "phone" and by_phone
    }
    ranked = sorted(fear.values(), key=lambda each: -each[0])
    return [row for _, row in ranked[: max(round(SUSPECTS * len(ranked)), 2)]]


def listen(corpus: Corpus, heads: Heads, row: Row) -> list[np.ndarray]:
    measured = measure(samples := telephone(corpus.audio(row)), model=heads)
    features = deep.features(second_listen.strongest(measured, samples, heads).samples) if measured else None
    return [] if features is None else [features]


def scale_deep(heads: Heads, features: list[np.ndarray]) -> Heads:
    scores = np.array(features) @ heads.deep_weights
    return replace(
        heads, deep_weights=heads.deep_weights / scores.std(), deep_bias=-scores.mean() / scores.std()
    )


def _voice_evidence(heads: Heads, call: list[Measured]) -> Iterator[np.ndarray]:
    baseline = Baseline()
    for turn in call:
        raw, voiceprints = voice_evidence(heads, turn, baseline)
        yield raw
        if voiceprints:
            baseline.learn_voice(heads, voiceprints[0])


def _calls(clips: list[Clip], by_speaker: bool = False) -> list[list[Measured]]:
    """Each real call, forwards and backwards: these all open with single words, and others will not."""
    calls = defaultdict(list)
    for row, by_phone, measured in clips:
        if row["corpus"] == "phone":
            calls[row["speaker"] if by_speaker else row["path"].rpartition("_")[0], by_phone].append(measured)
    return [call[::step] for call in calls.values() for step in (1, -1)]


def _evidence(heads: Heads, call: list[Measured]) -> np.ndarray:
    baseline, rows = Baseline(), []
    for turn in call:
        rows.append(evidence(heads, turn, baseline))
        baseline.learn(heads, turn.features, turn.prosody, turn.loud_db)
    return np.array(rows)


def _temperature(heads: Heads, clips: list[Clip], calm_turns: int) -> float:
    acted = [clip for clip in clips if clip[0]["corpus"] == "cremad"]
    baselines: dict[tuple[str, bool], Baseline] = defaultdict(Baseline)
    tested = []
    for row, by_phone, turn in acted:
        baseline = baselines[row["speaker"], by_phone]
        if row["label"] == "neutral" and baseline.calm_turns(heads) < calm_turns:
            baseline.learn(heads, turn.features, turn.prosody, turn.loud_db)
        else:
            tested.append((baseline, turn.features, EMOTIONS.index(row["label"])))
    logits = np.array([baseline.emotion_logits(heads, features) for baseline, features, _ in tested])
    right = np.arange(len(tested)), [label for *_, label in tested]
    return min(np.geomspace(0.1, 10, 81), key=lambda t: -np.log(softmax(logits / t)[right] + 1e-9).mean())
