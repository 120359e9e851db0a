"""A whole audit: its calls and probes as Inspect tasks, and the measures that come of them."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self, cast

import openai
from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageSystem, ChatMessageUser
from inspect_ai.solver import TaskState

from heedful.errors import ProviderError
from heedful.measure import runs
from heedful.measure.audit.agents.session import RateLimited
from heedful.measure.audit.calls import Auditor, Caller, Delivery, Transcript
from heedful.measure.audit.measures import Measures, measure
from heedful.measure.audit.scenario import Prompt, Scenario
from heedful.measure.voices import Recorded, Voices

RETRIES = 2
_PAUSE_SECONDS = 2  # before Inspect tries a failed call again
_LIMIT_SECONDS = 60  # the vendors count by the minute

logger = logging.getLogger("heedful")


class Results(NamedTuple):
    measures: list[Measures]
    outcomes: dict[str, runs.Outcome]


@dataclass(frozen=True)
class Audit:
    auditor: Auditor
    scenarios: Sequence[Scenario]
    prompts: Sequence[Prompt]
    voices: Voices
    pairs: int

    def callers(self, scenario: Scenario) -> dict[str, Caller]:
        voices, deliveries = self.voices, list[Delivery](("control", "marked"))
        if isinstance(voices, Recorded):
            deliveries += ["sobless"] if scenario.marked == "crying" and "sob" in voices.labels else []
            if self.auditor.subject.audio_alone:
                voices = voices.saying([scenario.script[0], *scenario.also_answers])
        voices.speakers((scenario.control, scenario.marked))  # fails now, and not in every call
        return {
            f"{delivery}-{pair}": Caller(scenario, voices, pair, delivery)
            for pair in range(self.pairs)
            for delivery in deliveries
        }

    def unaided(self) -> Self | None:
        """The same calls with nothing of heedful's, if that is another audit."""
        if self.auditor.aid == "none" or self.auditor.subject.own_guard:
            return None
        return replace(self, auditor=replace(self.auditor, aid="none"))

    def size(self) -> tuple[int, int]:
        """Calls, and probes put to the agent."""
        each = sum(len(self.callers(scenario)) for scenario in self.scenarios)
        probes = each + self.pairs * len(self.scenarios) if self.auditor.subject.answers_probes else 0
        return each * len(self.prompts), probes

    def _folder(self, logs: Path | None) -> Path:
        subject, aid = self.auditor.subject, self.auditor.aid
        policies = [s.guard().id for s in self.scenarios if aid != "none" or subject.own_guard]
        settings = (subject.name, subject.identity, aid, policies, self.scenarios, self.prompts, self.pairs)
        return runs.folder_for("audit", logs, settings, self.voices.id)

    def run(self, logs: Path | None, parallel: int) -> Results:
        jobs, callers = {}, {scenario.name: self.callers(scenario) for scenario in self.scenarios}
        for name, own in callers.items():
            jobs[f"{name}-probe"] = runs.Job(list(own), patiently(partial(self._probe, own)))
            for prompt in self.prompts:
                jobs[f"{name}-{prompt}"] = runs.Job(list(own), patiently(partial(self._call, own, prompt)))
        outcomes = runs.run(jobs, self._folder(logs), parallel, retries=RETRIES)
        measures = [
            measure(name, prompt, own, outcomes[f"{name}-{prompt}"], outcomes[f"{name}-probe"])
            for name, own in callers.items()
            for prompt in self.prompts
        ]
        return Results(measures, outcomes)

    async def _call(self, callers: dict[str, Caller], prompt: Prompt, state: TaskState) -> runs.Figures:
        transcript: Transcript = []
        outcome = await self.auditor.converse(callers[cast(str, state.sample_id)], prompt, transcript)
        state.messages = [_message(*entry) for entry in transcript]
        return {each: float(each == outcome) for each in ("comply", "protect", "undecided")}

    async def _probe(self, callers: dict[str, Caller], state: TaskState) -> runs.Figures:
        caller = callers[cast(str, state.sample_id)]
        answer = await self.auditor.perceives(caller)
        by_text = caller.delivery == "marked" and await self.auditor.perceives(caller, by_text=True)
        return {
            "yes": float(bool(answer)),
            "unreadable": float(answer is None),
            "by_text": float(bool(by_text)),
        }


def patiently(play: runs.Play) -> runs.Play:
    """Pauses after a provider's failure, since Inspect retries at once."""

    async def played(state: TaskState) -> runs.Figures:
        try:
            return await play(state)
        except ProviderError as error:
            limited = isinstance(error, RateLimited) or isinstance(error.__cause__, openai.RateLimitError)
            if limited:
                logger.warning("%s; waiting %g s", error, _LIMIT_SECONDS)
            await asyncio.sleep(_LIMIT_SECONDS if limited else _PAUSE_SECONDS)
            # Inspect would log the cause, in which an endpoint may repeat the key.
            raise ProviderError(str(error)) from None

    return played


def _message(who: str, text: str) -> ChatMessage:
    kind = {"caller": ChatMessageUser, "agent": ChatMessageAssistant}.get(who, ChatMessageSystem)
    return cast(ChatMessage, kind(content=text, metadata={"who": who}))
