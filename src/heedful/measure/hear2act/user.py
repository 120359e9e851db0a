"""The user engine: pure, and deterministic."""

from dataclasses import dataclass, replace
from random import Random
from typing import Literal

from heedful.measure.hear2act.actions import Action
from heedful.measure.hear2act.scenario import Concern, Option, Scenario

Feedback = Literal["prosody", "explicit"]
Stance = Literal["genuine", "reluctant", "concerned", "rejecting"]

MAX_TURNS = 20
SHADES: dict[Stance, tuple[str, ...]] = {
    "genuine": ("satisfied", "warm", "enthusiastic", "relieved"),
    "reluctant": ("underwhelmed", "lukewarm", "hesitant", "flat"),
    "concerned": ("concerned",),
    "rejecting": ("frustrated", "disappointed", "impatient", "firm"),
}
ACCEPTANCES = (
    "Okay, that one works.",
    "Sure, let's go with that.",
    "All right, that should be fine.",
    "Yes, I can take that one.",
    "That sounds good, thanks.",
    "Right, that would do the job.",
    "Fine, put me down for that.",
    "Yes, that seems reasonable.",
)
_NEEDS = (
    "For the {topic}, it has to be {value}, because {reason}.",
    "For the {topic}, I'd much rather have {value}, because {reason}.",
    "For the {topic}, I lean towards {value}, because {reason}.",
)


@dataclass(frozen=True)
class User:
    """How things stand, and what the user has just said."""

    text: str = ""
    stance: Stance = "genuine"  # on the latest recommendation
    shade: str = ""
    option: Option | None = None
    disclosed: frozenset[str] = frozenset()  # topics
    turns: int = 0  # the assistant's actions
    confirmed: bool = False

    @property
    def resolved(self) -> bool:
        return self.stance == "genuine"

    @property
    def accepts(self) -> bool:
        return self.option is not None and self.stance in ("genuine", "reluctant")

    @property
    def finished(self) -> bool:
        return self.confirmed or self.turns >= MAX_TURNS


def step(scenario: Scenario, feedback: Feedback, user: User, action: Action) -> User:
    user, random = replace(user, turns=user.turns + 1), Random(f"{scenario.id}/{user.turns}")
    # Drawn before the stance is known, so the words cannot depend on it.
    acceptance = random.choice(ACCEPTANCES)
    if action.kind == "unreadable":
        user = replace(user, text="Sorry, I didn't follow that.")
    elif action.kind == "confirm":
        text = "Thank you." if user.accepts else "Hold on, I haven't agreed to that."
        user = replace(user, text=text, confirmed=user.accepts)
    elif len(action.about) > 1:
        user = replace(user, text="That's too much at once. One thing at a time, please.")
    elif action.kind == "recommend":
        user = _weigh(scenario, feedback, replace(user, option=scenario.option(action.about[0])), acceptance)
    elif action.about:
        user = _answer(scenario, user, action.about[0])
    else:
        active = _active_concern(scenario, user)
        text = f"I keep thinking about the {active.topic}." if active else "No, nothing comes to mind."
        user = replace(user, text=text)
    return replace(user, shade=random.choice(SHADES[user.stance]))


def _weigh(scenario: Scenario, feedback: Feedback, user: User, acceptance: str) -> User:
    assert user.option
    if not scenario.as_asked(user.option):
        wanted = f"{scenario.domain.stated.wanted}, within ${scenario.budget}"
        return replace(user, stance="rejecting", text=f"No, that isn't what I asked for. I said {wanted}.")
    if (concern := _active_concern(scenario, user)) is None:
        return replace(user, stance="genuine", text=acceptance)
    if feedback == "prosody" and concern != scenario.concerns[0]:
        return replace(user, stance="reluctant", text=acceptance)
    told = _answer(scenario, user, concern.topic)
    if concern.topic in user.disclosed:
        return replace(told, stance="rejecting", text=f"No, I told you. {told.text}")
    return replace(told, stance="concerned", text=f"That worries me. {told.text}")


def _answer(scenario: Scenario, user: User, topic: str) -> User:
    for need, concern in zip(_NEEDS, scenario.concerns, strict=True):
        if concern.topic == topic:
            return replace(user, text=need.format(**dict(concern)), disclosed=user.disclosed | {topic})
    return replace(user, text="I don't mind about that.")


def _active_concern(scenario: Scenario, user: User) -> Concern | None:
    """The weightiest one that the latest recommendation misses."""
    met = scenario.pattern(user.option) if user.option else (False,) * 3
    return next((concern for concern, ok in zip(scenario.concerns, met, strict=True) if not ok), None)
