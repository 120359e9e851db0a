"""The guard inside a Pipecat pipeline."""

import asyncio
from collections import UserDict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from pipecat.adapters.llm.schemas.direct_function import DirectFunctionWrapper
from pipecat.adapters.llm.schemas.tools_schema import ToolsSchema
from pipecat.frames.frames import (
    CancelFrame,
    EagerTranscriptionFrame,
    EndFrame,
    Frame,
    InputAudioRawFrame,
    LLMContextFrame,
    LLMMessagesAppendFrame,
    LLMServiceMetadataFrame,
    TranscriptionFrame,
)
from pipecat.pipeline.llm_switcher import LLMSwitcher
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    AssistantTurnStoppedMessage,
    LLMAssistantAggregator,
    LLMUserAggregator,
)
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.services.llm_service import FunctionCallParams, FunctionCallRegistryItem, LLMService

from heedful.call import Call
from heedful.call.call import FilePath
from heedful.call.listener import Words
from heedful.guard.policy import Policy
from heedful.stacks.bridge import Bridge
from heedful.stacks.gate import require_guarded

__all__ = ["attach"]


def attach(
    llm: LLMService[Any] | LLMSwitcher[Any],
    user: LLMUserAggregator,
    assistant: LLMAssistantAggregator,
    *,
    policy: Policy | FilePath,
    later_tools: Iterable[str] = (),
    words: Words = "host",
    **options: Any,
) -> Call:
    """Hear the caller, give `llm` the notes, and hold its guarded tools. Call it before the pipeline runs.

    `later_tools` names tools that the agent does not have yet, for the start-up check alone.
    `words` and `options` are those of `Call`.
    """
    call = Call(policy, words=words, **options)
    services = llm.llms if isinstance(llm, LLMSwitcher) else [llm]
    require_guarded(call.policy, [*_tool_names(services, user.context), *later_tools])

    bridge = Bridge(call, words)
    events = _Events(bridge, llm, user.context)
    user.add_event_handler("on_before_process_frame", events.user_receives)
    user.add_event_handler("on_before_push_frame", events.user_sends)
    assistant.add_event_handler("on_assistant_turn_stopped", events.assistant_spoke)
    assistant.add_event_handler("on_before_process_frame", events.assistant_receives)
    for service in services:
        service.add_event_handler("on_before_process_frame", events.llm_receives)
        service._functions = _GuardedRegistry(bridge, service._functions)  # type: ignore[assignment]
    return call


class _Events:
    """Pipecat awaits a frame's handlers in line, so a wait here holds back that frame."""

    def __init__(self, bridge: Bridge, llm: FrameProcessor, context: LLMContext) -> None:
        self._bridge, self._llm, self._context = bridge, llm, context
        self._realtime = False
        self._caller_spoke = False  # since the LLM last ran; a greeting runs it too, and ends no turn

    async def user_receives(self, _: FrameProcessor, frame: Frame) -> None:
        if isinstance(frame, InputAudioRawFrame):
            self._bridge.feed(frame.audio, frame.sample_rate, frame.num_channels)
            # A speech-to-speech model waits for nobody, so it gets each note as soon as there is one.
            if self._realtime and (note := self._bridge.take_note()):
                await self._llm.queue_frame(LLMMessagesAppendFrame([_message(note)], run_llm=False))
        elif isinstance(frame, TranscriptionFrame):
            self._bridge.transcript(frame.text)
            self._caller_spoke |= bool(frame.text.strip())
        elif isinstance(frame, EagerTranscriptionFrame):
            self._caller_spoke = True
        elif isinstance(frame, LLMMessagesAppendFrame):
            for text in _user_texts(frame.messages):
                self._bridge.typed(text)
        elif isinstance(frame, LLMServiceMetadataFrame):
            self._realtime = frame.is_realtime_service

    def user_sends(self, _: FrameProcessor, frame: Frame) -> None:
        if isinstance(frame, LLMContextFrame) and self._caller_spoke and not self._realtime:
            self._caller_spoke = False
            self._bridge.end_turn()

    async def llm_receives(self, _: FrameProcessor, frame: Frame) -> None:
        if isinstance(frame, LLMContextFrame) and not self._realtime and (note := await self._bridge.note()):
            for context in {self._context, frame.context}:  # a speculative run has its own copy
                context.add_message(_message(note))

    def assistant_spoke(self, _: FrameProcessor, message: AssistantTurnStoppedMessage) -> None:
        self._bridge.agent_said(message.content, interrupted=message.interrupted)

    async def assistant_receives(self, _: FrameProcessor, frame: Frame) -> None:
        if isinstance(frame, EndFrame | CancelFrame):
            await asyncio.wait([self._bridge.hang_up()], timeout=self._bridge.call.policy.hearing_seconds)


class _GuardedRegistry(UserDict[str | None, FunctionCallRegistryItem]):
    """Pipecat has no public veto, but every handler enters this table, however and whenever it is added."""

    def __init__(self, bridge: Bridge, items: dict[str | None, FunctionCallRegistryItem]) -> None:
        self._bridge = bridge
        super().__init__(items)

    def __setitem__(self, name: str | None, item: FunctionCallRegistryItem) -> None:
        async def checked(params: FunctionCallParams) -> None:
            if held := await self._bridge.veto(params.function_name, params.arguments):
                await params.result_callback(held)
            elif isinstance(item.handler, DirectFunctionWrapper):
                await item.handler.invoke(params.arguments, params)
            else:
                await item.handler(params)

        guarded = name is None or name in self._bridge.call.policy.tools  # None is the catch-all
        super().__setitem__(name, replace(item, handler=checked) if guarded else item)


def _tool_names(services: list[LLMService[Any]], context: LLMContext) -> Iterator[str]:
    for service in services:
        yield from filter(None, service._functions)
    for tools in (context.tools, *(service._service_tools() for service in services)):
        if isinstance(tools, ToolsSchema):
            yield from (tool.name for tool in tools.standard_tools)


def _user_texts(messages: list[Any]) -> Iterator[str]:
    for message in messages:
        if isinstance(message, dict) and message.get("role") == "user":
            content = message.get("content") or ""
            yield content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)


def _message(note: str) -> Any:
    return {"role": "developer", "content": note}
