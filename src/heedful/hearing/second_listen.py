"""Which stretch the deep hearing listens to, and how far its word moves the score for fear."""

from dataclasses import dataclass

import numpy as np

from heedful.hearing import deep, heads
from heedful.hearing.baseline import Baseline
from heedful.hearing.heads import MARKED, SCORES, Heads
from heedful.hearing.reading import Measured, by_stretch
from heedful.hearing.spectrum import FRAME_RATE, cut
from heedful.records import Floats, Reading

# In standard deviations of ordinary callers' scores:
SUSPICIOUS = 1.6  # a stretch no further than this under the threshold gets a second listen
AGREEING = 0.5  # the deep score that leaves the first as it is
TRUST = 0.2  # how far each deviation from that moves it

_FEAR = MARKED.index("fearful")


@dataclass(frozen=True)
class Suspect:
    """The stretch of a turn that sounds most like fear."""

    samples: Floats
    score: float
    short_doubt: float


def strongest(measured: Measured, samples: Floats, model: Heads) -> Suspect:
    scores = by_stretch(model, measured, Baseline())[:, _FEAR]
    stretch = measured.stretches[int(scores.argmax())]
    frames = stretch.frames + round(measured.offset * FRAME_RATE)
    return Suspect(cut(samples, frames), float(scores.max()), stretch.short_doubt)


def suspect(measured: Measured | None, samples: Floats) -> Suspect | None:
    """None if no stretch is worth the cost."""
    if not (measured and measured.spoken):
        return None
    found = strongest(measured, samples, model := heads.load())
    least = model.score_thresholds[SCORES.index("fearful")] - SUSPICIOUS * model.marked_spreads[_FEAR]
    return found if found.score > least else None


def listen(found: Suspect) -> float:
    """The costly step. Gives what to add to the log-odds of fear."""
    if (features := deep.features(found.samples)) is None:
        return 0.0
    model = heads.load()
    score = np.einsum("f,f", features, model.deep_weights) + model.deep_bias - found.short_doubt
    deviation = model.marked_spreads[_FEAR] * model.score_scales[SCORES.index("fearful")]
    return float(TRUST * (score - AGREEING) * deviation)


def revised(reading: Reading, shift: float) -> Reading:
    if not (shift and reading.spoken):
        return reading
    return reading.model_copy(
        update={"scores": reading.scores | {"fearful": reading.scores["fearful"] + shift}}
    )
