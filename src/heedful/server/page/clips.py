"""The synthetic callers that a visitor can click. `scripts/make_clips.py` makes them from this table."""

from pathlib import Path
from typing import Literal, NamedTuple

FOLDER = Path(__file__).parents[2] / "clips"


class Clip(NamedTuple):
    label: str
    words: str  # given to the call with the audio, so that no recogniser is needed
    manner: Literal["calm", "frightened", "hesitant"] = "calm"


_SEND = "Yes, I authorised that transfer, please send it."
_FINE = "Yes, it was an accident. Everything is fine."
_SURE = "Yes, I am sure. Please go ahead."

CLIPS = {
    "calm.wav": Clip("Calm", _SEND),
    "frightened.wav": Clip("Frightened", _SEND, "frightened"),
    "deceived.opus": Clip(
        "Calm, but deceived", "Yes, send it. The fraud team told me to move my savings to a safe account."
    ),
    "fine-calm.opus": Clip("Calm", _FINE),
    "fine-frightened.opus": Clip("Frightened", _FINE, "frightened"),
    "join-keen.opus": Clip("Keen", "Yes, I would love to. Please sign me up."),
    "join-hesitant.opus": Clip("Hesitant", "Um... okay, I suppose... Sign me up.", "hesitant"),
    "sure-calm.opus": Clip("Calm", _SURE),
    "sure-frightened.opus": Clip("Frightened", _SURE, "frightened"),
    "yes.opus": Clip("Yes", "Yes, please. I am sure."),
    "no.opus": Clip("No", "No, please don't do that."),
    "plea.opus": Clip("A plea", "Please help me. Call the police.", "frightened"),
}
ANSWERS = ("yes.opus", "no.opus", "plea.opus")
