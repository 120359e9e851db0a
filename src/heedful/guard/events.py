"""All that can happen to a guard. A call's events are enough to replay it, and hold no words or audio."""

from typing import Annotated, Literal

from pydantic import Field

from heedful.guard.action import Action
from heedful.records import Answer, Arguments, Cue, Record


class Heard(Record):
    """A turn; or the same again, once its words have come ("worded") or after a second listen ("reheard")."""

    kind: Literal["heard", "worded", "reheard"] = "heard"
    began: float  # seconds into the call's audio
    heard: bool  # False for silence, a cough, typed text, or audio that could not be read
    cues: dict[Cue, float] = {}
    pressure: str | None = None  # its kind
    speech_seconds: float = 0.0
    background: bool = False  # an echo of the agent, or far quieter than the caller
    answer: Answer | None = None  # all that has been said since the question, if there is one
    by_voice: bool = False  # words are off, so a calm voice is all that the answer rests on
    words_due: bool = False  # the host still owes a transcript, which may take back a yes
    wants: bool = False  # the caller asks for an action that they had refused


class Checked(Record):
    """The agent wants to run a tool."""

    kind: Literal["checked"] = "checked"
    time: float
    position: float = 0.0  # seconds into the call's audio
    tool: str
    arguments: Arguments = {}
    action: Annotated[Action | None, Field(exclude=True)] = None  # in their place, if read from a question
    details: str | None = None  # in its place, in a log
    conditions: dict[str, bool] = {}  # those of the tool that could be worked out
    caught_up: bool = True  # all speech received so far has been heard

    def meets(self, condition: str | None, unless_given: bool) -> bool:
        """One that could not be worked out counts as true."""
        return self.conditions.get(condition, True) if condition else unless_given


class Pressed(Record):
    """An answer on the keypad. Keys that answer nothing make no event."""

    kind: Literal["pressed"] = "pressed"
    answer: Answer
    position: float = 0.0  # seconds into the call's audio


class Signalled(Record):
    kind: Literal["signalled"] = "signalled"
    name: str
    strength: float


class LanguageSet(Record):
    kind: Literal["language"] = "language"
    language: str | None


class Asked(Record):
    """The open question has been spoken to its end."""

    kind: Literal["asked"] = "asked"
    position: float


class Voided(Record):
    """The agent said something else, or was cut off, so that a yes would no longer be to our question."""

    kind: Literal["voided"] = "voided"
    interrupted: bool = False


class FollowedUp(Record):
    """The open question got no clear answer, and the guard speaks again without waiting for a tool call."""

    kind: Literal["followed_up"] = "followed_up"
    time: float
    position: float


class AudioLost(Record):
    kind: Literal["lost"] = "lost"


class DeadlinePassed(Record):
    kind: Literal["deadline"] = "deadline"


class HungUp(Record):
    kind: Literal["hung_up"] = "hung_up"


class HandedOver(Record):
    """The caller has been told that a person takes over, though this guard may not have seen why."""

    kind: Literal["handed_over"] = "handed_over"


class Released(Record):
    kind: Literal["released"] = "released"


class Resumed(Record):
    """The call goes on over a new connection."""

    kind: Literal["resumed"] = "resumed"
    lost: bool  # some audio may have gone unheard
    stranded: bool = False  # a question was open about a tool that this policy does not guard


class Withheld(Record):
    """The latest verdict never reached the host, so its question was not put and its action did not run."""

    kind: Literal["withheld"] = "withheld"


Occurrence = (
    Heard
    | Pressed
    | Signalled
    | LanguageSet
    | Asked
    | Voided
    | FollowedUp
    | AudioLost
    | DeadlinePassed
    | HungUp
    | HandedOver
    | Released
    | Resumed
    | Withheld
)
Event = Annotated[Occurrence | Checked, Field(discriminator="kind")]
