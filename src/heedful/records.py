"""The frozen values that every part passes around."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict

from heedful.errors import AudioError

Emotion = Literal["angry", "disgusted", "fearful", "happy", "neutral", "sad"]
Cue = Literal["fear", "distress", "frustration", "reluctance", "sarcasm", "second_voice", "pressure"]
State = Literal["resolved", "unresolved", "unknown"]
Decision = Literal["allow", "check", "escalate"]
Answer = Literal["yes", "no", "change", "person", "duress", "unclear"]
Floats = NDArray[np.float32]
Arguments = dict[str, Any]

EMOTIONS: tuple[Emotion, ...] = get_args(Emotion)
CUES: tuple[Cue, ...] = get_args(Cue)
ANSWERS: tuple[Answer, ...] = get_args(Answer)

RATE = 16_000  # everything is heard at this rate, in Hz
MIN_RATE, MAX_RATE = 4_000, 384_000
MAX_CHANNELS = 8


def check_rate(rate: object) -> int:
    if not isinstance(rate, int | float | np.integer) or not MIN_RATE <= rate <= MAX_RATE:
        raise AudioError(f"the sample rate must be from {MIN_RATE} to {MAX_RATE} Hz, not {rate!r}")
    return int(rate)


@dataclass(frozen=True, init=False, eq=False)
class Audio:
    """Integer or float samples, shaped (frames,), (frames, channels) or (channels, frames)."""

    samples: Floats  # (frames,) or (frames, channels); full scale is 1
    rate: int

    def __init__(self, samples: ArrayLike, rate: int) -> None:
        given = np.asarray(samples)
        if given.dtype.kind not in "iuf" or given.ndim not in (1, 2):
            raise AudioError("samples must be an array of numbers with one or two dimensions")
        if given.ndim == 2 and given.shape[1] > MAX_CHANNELS:
            given = given.T
        if given.ndim == 2 and not 1 <= given.shape[1] <= MAX_CHANNELS:
            raise AudioError(f"audio must have 1 to {MAX_CHANNELS} channels, not {given.shape[1]}")
        floats = given.astype(np.float32)
        if given.dtype.kind != "f":
            # A list of Python ints becomes int64, but what it holds is 16-bit PCM.
            full_scale = 2.0 ** (15 if given.itemsize == 8 else 8 * given.itemsize - 1)
            floats = floats / np.float32(full_scale) - np.float32(given.dtype.kind == "u")
        if not np.isfinite(floats).all():
            raise AudioError("the audio holds NaN or infinite samples")
        object.__setattr__(self, "samples", floats)
        object.__setattr__(self, "rate", check_rate(rate))

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Mutable(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Prosody(Record):
    """How a turn was spoken. Nothing here depends on the microphone's gain; None means not measurable."""

    speech_seconds: float = 0.0
    pitch_hz: float | None = None  # median
    pitch_range_semitones: float | None = None  # 10th to 90th percentile
    pitch_rise_semitones: float | None = None  # the last third against the rest
    words_per_second: float | None = None
    syllables_per_second: float | None = None  # from the sound, so it needs no words
    pause_ratio: float = 0.0  # share of the time from the first sound to the last
    energy_change_db: float | None = None  # against this caller's earlier turns
    energy_spread_db: float = 0.0
    filler_ratio: float | None = None  # share of the words
    certainty: float | None = None  # PRISM's index, 0 to 1


class Reading(Record):
    """What the hearing found in one turn, before any policy is applied."""

    start: float
    end: float
    text: str = ""
    obscured: Literal["garbled", "noise"] | None = None  # loud sound in which speech may have been missed
    recognised: bool = False  # the words are our recogniser's, and not the host's
    spoken: bool = False  # speech, as against a sob, a cough or silence
    emotions: dict[Emotion, float] = {}
    scores: dict[str, float] = {}  # log-odds for each marked sound; ordinary voices stay under 0
    prosody: Prosody = Prosody()
    pressure: str | None = None  # the kind that the words are most like
    level_db: float | None = None  # of its loud parts; only differences within a call mean anything

    @property
    def sobbing(self) -> float:
        """A sob must both stand out from speech and differ from a laugh."""
        return min(self.scores["burst"], self.scores["sob"])


class Turn(Record):
    """One caller turn. Times are seconds of the call's audio."""

    start: float
    end: float
    text: str
    emotions: dict[Emotion, float]
    cues: dict[Cue, float]
    flags: list[Cue]
    prosody: Prosody
    state: State
    concern: float
    note: str
    description: str
    answer: Answer | None = None  # how it was read, if the guard had asked a question
    background: bool = False  # an echo of the agent, or far quieter than the caller


class PutOff(Record):
    """An action that waits out a cooling-off period, for the host to take up later."""

    until: float  # Unix seconds
    arguments: Arguments = {}


class Verdict(Record):
    """The guard's decision on one tool call."""

    decision: Decision
    tool: str
    reason: str  # for people and logs; never speak it
    say: str = ""  # the line to speak in place of the action
    cues: list[str] = []  # those that hold the tool, and the host's signals that do
    would: Decision | None = None  # in shadow mode, the decision that was not enforced
    answer: Answer | None = None  # the caller's, if the decision rests on one
    put_off: PutOff | None = None  # on an escalation that no person takes over

    @property
    def allowed(self) -> bool:
        return self.decision == "allow"

    def __bool__(self) -> bool:
        """`if call.check(...)` must not run a held tool."""
        return self.allowed
