"""A call as JSON. It holds the words and the guard's state, and no audio."""

from typing import Literal

from heedful.call.listener import Settings
from heedful.guard.events import Event
from heedful.guard.policy import Policy
from heedful.guard.rules import GuardState
from heedful.hearing.baseline import Baseline
from heedful.records import Record, Turn


class SavedCall(Record):
    version: Literal[1] = 1
    id: str
    policy: Policy
    settings: Settings
    shadow: bool
    position: float
    turns: list[Turn]
    baseline: Baseline
    guard: GuardState
    unlogged: list[Event]
