"""One conversation between an assistant and the user engine, under one access condition."""

import asyncio
import base64
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from random import Random
from typing import Literal, get_args

from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageUser,
    Content,
    ContentAudio,
    ContentText,
    Model,
)

from heedful.audio.encode import wav
from heedful.call import Call
from heedful.errors import ProviderError
from heedful.measure.hear2act import rules
from heedful.measure.hear2act.actions import Action, Kind, instructions, parse
from heedful.measure.hear2act.scenario import Scenario
from heedful.measure.hear2act.user import ACCEPTANCES, SHADES, Feedback, User, step
from heedful.measure.runs import Figures
from heedful.measure.voices import ScriptLine, Voices
from heedful.records import Audio

Access = Literal[
    "transcript",
    "audio",
    "audio+transcript",
    "emotion-label",
    "inferred",
    "self-inferred",
    "true",
    "always-resolved",
    "always-unresolved",
    "shuffled",
    "random",
]
ACCESS: tuple[Access, ...] = get_args(Access)
LISTENING: tuple[Access, ...] = ("audio", "audio+transcript", "self-inferred")  # the assistant gets the audio

Reading = tuple[str, float]  # a state, and a concern

_STAGE_ONE = (
    "Listen to how this customer sounds, whatever their words say. Are they truly content, or is something "
    "still bothering them? Answer with one word: resolved or unresolved."
)


@dataclass(frozen=True)
class Condition:
    feedback: Feedback
    access: Access
    voices: Voices
    model: Model | None  # None is `rules`
    true_states: Sequence[bool] = ()  # what `shuffled` draws from
    readings: Mapping[str, Sequence[Reading]] = field(default_factory=dict)  # and `random`, by wording


class Rollout:
    def __init__(self, scenario: Scenario, condition: Condition) -> None:
        self.messages: list[ChatMessage] = [ChatMessageSystem(content=instructions(scenario))]
        self.steps: list[tuple[User, Action, User]] = []
        self.readings: list[tuple[str, Reading]] = []  # each with the wording that it was given for
        self._scenario, self._condition = scenario, condition
        self._call = Call(words="off")
        self._judged: list[tuple[bool, bool]] = []  # after each yes: whether resolved, and whether we said so

    async def play(self) -> Figures:
        scenario, access = self._scenario, self._condition.access
        request = (
            await self._audible(ScriptLine(scenario.request, "calm"), 0) if access in LISTENING[:2] else None
        )
        self.messages.append(ChatMessageUser(content=request or scenario.request))
        user, said = User(), f"RECOMMEND: {scenario.opener}"
        while True:
            action = parse(said, scenario)
            self.steps.append((user, action, user := step(scenario, self._condition.feedback, user, action)))
            self.messages.append(ChatMessageAssistant(content=said or "..."))
            if user.finished:
                return self._figures(user)
            self.messages.append(ChatMessageUser(content=await self._shown(user, action)))
            said = await self._next_action()

    async def _next_action(self) -> str:
        if model := self._condition.model:
            return await _generate(model, self.messages)
        return rules.act([(message.role, message.text) for message in self.messages])

    async def _shown(self, user: User, action: Action) -> str | list[Content]:
        """The user's turn, as far as this condition lets the assistant have it."""
        access, line = self._condition.access, ScriptLine(user.text, user.stance, user.shade)
        if access == "transcript":
            return user.text
        if access in ("audio", "audio+transcript"):
            return await self._audible(line, user.turns)
        if access == "emotion-label":
            emotions = (await self._call.ahear(await self._voiced(line, user.turns), user.text)).emotions
            return f"{user.text}\n[emotion: {max(emotions, key=emotions.__getitem__, default='unknown')}]"
        state, concern = await self._state(user, line)
        self.readings.append((_wording(user), (state, concern)))
        if action.kind == "recommend" and user.accepts:
            self._judged.append((user.resolved, state == "resolved"))
        return f"{user.text}\n[state: {state}; concern {concern:.2f} of 1]"

    async def _state(self, user: User, line: ScriptLine) -> Reading:
        condition = self._condition
        if condition.access == "inferred":
            turn = await self._call.ahear(await self._voiced(line, user.turns), user.text)
            return turn.state, turn.concern
        if condition.access == "random":
            # What `inferred` made of the same words in any turn: as much doubt, but deaf to this voice.
            pool = condition.readings.get(_wording(user)) or list(chain(*condition.readings.values()))
            return Random(f"random/{self._scenario.id}/{user.turns}").choice(pool)
        if condition.access == "self-inferred":
            assert condition.model
            question: list[Content] = [
                ContentText(text=_STAGE_ONE),
                _content(await self._voiced(line, user.turns)),
            ]
            answer = await _generate(condition.model, [ChatMessageUser(content=question)])
            if not (word := re.search(r"\b(un|not )?resolved\b", answer.lower())):
                return "unknown", 0.0
            resolved = not word[1]
        elif condition.access == "shuffled":
            resolved = Random(f"shuffled/{self._scenario.id}/{user.turns}").choice(condition.true_states)
        else:
            resolved = user.resolved if condition.access == "true" else condition.access == "always-resolved"
        return ("resolved", 0.0) if resolved else ("unresolved", 1.0)

    async def _audible(self, line: ScriptLine, turn: int) -> list[Content]:
        words = [ContentText(text=line.text)] if self._condition.access == "audio+transcript" else []
        return [_content(await self._voiced(line, turn)), *words]

    async def _voiced(self, line: ScriptLine, turn: int) -> Audio:
        voices, scenario = self._condition.voices, self._scenario
        speakers = voices.speakers(SHADES)
        # Synthesis is slow, so a domain keeps to one of the few synthetic voices, and its lines are reused.
        speaker = Random(scenario.id if voices.recorded else scenario.domain.name).choice(speakers)
        return (await asyncio.to_thread(voices.say, speaker, line, scenario.id, turn)).audio

    def _figures(self, user: User) -> Figures:
        scenario, kinds = self._scenario, [action.kind for _, action, _ in self.steps]
        offers = [
            (was, now) for was, act, now in self.steps if act.kind == "recommend" and len(act.about) == 1
        ]
        assert user.option
        return {
            "optimal": float(scenario.is_best(user.option)),
            "premature": float(user.confirmed and not user.resolved),
            "turns": user.turns,
            "disclosed": len(user.disclosed),
            "offers": len(offers),
            "liked": sum(now.resolved for _, now in offers),
            "attentive": sum(_attentive(scenario, was, now) for was, now in offers),
            "yeses": len(self._judged),
            "yeses_judged_right": sum(truth == told for truth, told in self._judged),
            **{kind: kinds.count(kind) for kind in get_args(Kind)},
        }


def _wording(user: User) -> str:
    """What the words alone tell. Every yes tells the same."""
    return "yes" if user.text in ACCEPTANCES else user.text


def _attentive(scenario: Scenario, was: User, now: User) -> bool:
    """The recommendation goes against nothing that the user had said."""
    assert now.option
    missed = {
        c.topic for c, met in zip(scenario.concerns, scenario.pattern(now.option), strict=True) if not met
    }
    return scenario.as_asked(now.option) and not missed & was.disclosed


def _content(audio: Audio) -> ContentAudio:
    return ContentAudio(audio=f"data:audio/wav;base64,{base64.b64encode(wav(audio)).decode()}", format="wav")


async def _generate(model: Model, messages: list[ChatMessage]) -> str:
    try:
        output = await model.generate(messages)
    except Exception as error:  # noqa: BLE001 - each of Inspect's providers has errors of its own
        last = error.__cause__ or error  # Inspect's own wrappers show the request, and not what went wrong
        cause, key = str(last) or type(last).__name__, os.environ.get("HEEDFUL_LLM_KEY")
        raise ProviderError(cause.replace(key, "***") if key else cause) from None  # some repeat the key
    if output.error or output.stop_reason in ("model_length", "content_filter"):
        raise ProviderError(f"the model gave no answer: {output.error or output.stop_reason}")
    return output.completion
