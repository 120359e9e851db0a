"""A call as JSON. It holds the words and the guard's state, and no audio."""

from typing import Any, Literal

from pydantic import model_validator

from heedful.call.hearer import Settings
from heedful.guard import language, version1
from heedful.guard.dialogue import Dialogue
from heedful.guard.events import Event
from heedful.guard.policy import Policy
from heedful.guard.state import GuardState
from heedful.hearing.baseline import Baseline
from heedful.records import Arguments, Record, Turn


class _Saved(Record):
    id: str
    policy: Policy
    settings: Settings
    shadow: bool
    position: float
    turns: list[Turn]
    baseline: Baseline


class _Version1(_Saved):
    version: Literal[1]
    guard: version1.State
    unlogged: list[Any]


class SavedCall(_Saved):
    version: Literal[2] = 2
    guard: GuardState
    dialogue: Dialogue
    facts: Arguments = {}
    unlogged: list[Event]
    log_key: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, saved: Any) -> Any:
        if not isinstance(saved, dict) or saved.get("version") != 1:
            return saved
        old = _Version1.model_validate(saved)
        last_words = old.turns[-1].text if old.turns else ""
        return dict(old) | {
            "version": 2,
            "guard": version1.state(old.guard, old.policy, language.load(old.settings.language), last_words),
            "dialogue": Dialogue(levels_db=[(-1, level) for level in old.baseline.levels_db]),
            "unlogged": [version1.event(event) for event in old.unlogged],
        }
