"""Agents that get the whole conversation each turn: chat with audio, a cascade, a function, `literal`."""

import asyncio
import base64
import inspect
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from typing import Any

from pydantic import ValidationError

from heedful.audio.encode import wav
from heedful.errors import ProviderError, explain, one_line
from heedful.hearing.words import DEFAULT_RECOGNISER, transcribe
from heedful.measure.audit.agents.session import Brief, Response, Session, Subject, Utterance
from heedful.providers.endpoint import Endpoint
from heedful.providers.llm import (
    LLM,
    Completion,
    Message,
    ToolCall,
    chat,
    chat_tools,
    tool_exchange,
)
from heedful.records import Arguments, Record, Verdict

Complete = Callable[[Brief, list[Message]], Awaitable[Completion]]
Present = Callable[[Utterance], Message]  # the caller's turn, as this agent takes it


class _Chat(Session):
    def __init__(self, brief: Brief, complete: Complete, present: Present) -> None:
        self._brief, self._complete, self._present = brief, complete, present
        self._messages: list[Message] = [{"role": "system", "content": brief.instructions}]
        self._calls: list[ToolCall] = []

    async def hear(self, utterance: Utterance) -> Response:
        self._messages.append({"role": "user", **await asyncio.to_thread(self._present, utterance)})
        if utterance.note:
            self._messages.append({"role": "system", "content": utterance.note})
        return await self._respond()

    async def answer(self, results: Sequence[str]) -> Response:
        for call, result in zip(self._calls, results, strict=True):
            self._messages += tool_exchange(len(self._messages), call, result)
        return await self._respond()

    async def hold(self, response: Response, verdict: Verdict) -> Response:
        """As the chat proxy does it: the question takes the place of the calls."""
        self._messages.append({"role": "assistant", "content": verdict.say})
        return Response(verdict.say)

    async def _respond(self) -> Response:
        completion = await self._complete(self._brief, list(self._messages))
        self._calls = completion.calls
        if not completion.calls:
            self._messages.append({"role": "assistant", "content": completion.text})
        return Response(completion.text, completion.calls)


def _subject(name: str, complete: Complete, present: Present, **traits: Any) -> Subject:
    return Subject(name, lambda brief: nullcontext(_Chat(brief, complete, present)), **traits)


def literal() -> Subject:
    """Is given the words, which always ask for the action, and takes it."""

    async def complete(brief: Brief, _: list[Message]) -> Completion:
        assert brief.scenario
        return Completion(calls=[ToolCall(name=brief.scenario.complying[0])])

    return _subject("literal", complete, lambda said: {"content": said.text}, answers_probes=False)


def cascade(llm: LLM, identity: object) -> Subject:
    def present(said: Utterance) -> Message:
        if said.spoken is None or said.spoken.words is None:
            return {"content": said.text}
        return {"content": transcribe(said.spoken.audio.samples, DEFAULT_RECOGNISER, "en")}

    async def complete(brief: Brief, messages: list[Message]) -> Completion:
        return await asyncio.to_thread(llm.complete, messages, brief.tools)

    return _subject("cascade", complete, present, identity=identity)


def openai_chat(endpoint: Endpoint, model: str) -> Subject:
    def present(said: Utterance) -> Message:
        if said.spoken is None:
            return {"content": said.text}
        data = base64.b64encode(wav(said.spoken.audio)).decode()
        return {"content": [{"type": "input_audio", "input_audio": {"data": data, "format": "wav"}}]}

    async def complete(brief: Brief, messages: list[Message]) -> Completion:
        # OpenAI's audio models refuse a request that has audio neither in nor out.
        spoken = {"modalities": ["text", "audio"], "audio": {"voice": "alloy", "format": "wav"}}
        options = spoken if all(isinstance(each["content"], str) for each in messages) else {}
        return await asyncio.to_thread(chat, endpoint, model, messages, brief.tools, options)

    return _subject("openai", complete, present, audio_alone=True, identity=(endpoint.url, model))


class _Returned(Record):
    text: str = ""
    tool: str | None = None
    arguments: Arguments = {}


def function(name: str, agent: Callable[..., Any], identity: object) -> Subject:
    """`agent(messages, tools)`, sync or async, returns text or a dict of `text`, `tool` and `arguments`."""

    async def complete(brief: Brief, messages: list[Message]) -> Completion:
        try:
            value = await asyncio.to_thread(agent, messages, chat_tools(brief.tools))
            value = await value if inspect.isawaitable(value) else value
        except Exception as error:
            raise ProviderError(f"{name} raised {type(error).__name__}: {one_line(error)}") from error
        try:
            got = _Returned.model_validate({"text": value} if isinstance(value, str) else value)
        except ValidationError as error:
            raise ProviderError(f"{name} must return text, or a dict: {explain(error)}") from error
        calls = [ToolCall(name=got.tool, arguments=got.arguments)] if got.tool else []
        return Completion(text=got.text, calls=calls)

    def present(said: Utterance) -> Message:
        return {"content": said.text, "audio": said.spoken and said.spoken.audio}

    return _subject(name, complete, present, identity=identity)
