"""The guard inside a Pipecat pipeline."""

import asyncio
from collections import UserDict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from pipecat.adapters.llm.schemas.direct_function import DirectFunctionWrapper
from pipecat.adapters.llm.schemas.tools_schema import ToolsSchema
from pipecat.frames.frames import (
    CancelFrame,
    EagerTranscriptionFrame,
    EndFrame,
    Frame,
    InputAudioRawFrame,
    InputDTMFFrame,
    LLMContextFrame,
    LLMFullResponseEndFrame,
    LLMFullResponseStartFrame,
    LLMMessagesAppendFrame,
    LLMRunFrame,
    LLMServiceMetadataFrame,
    LLMTextFrame,
    TranscriptionFrame,
)
from pipecat.pipeline.llm_switcher import LLMSwitcher
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    AssistantTurnStoppedMessage,
    LLMAssistantAggregator,
    LLMUserAggregator,
)
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor
from pipecat.services.llm_service import FunctionCallParams, FunctionCallRegistryItem, LLMService

from heedful.call import Call
from heedful.call.call import FilePath
from heedful.call.hearer import Words
from heedful.guard.policy import Policy
from heedful.stacks.bridge import Bridge
from heedful.stacks.gate import instruction, require_guarded

__all__ = ["attach"]

_Process = Callable[[Frame, FrameDirection], Awaitable[None]]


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
    services = llm.llms if isinstance(llm, LLMSwitcher) else [llm]
    events = _Events(llm, user.context, policy=policy, words=words, **options)
    bridge = events.bridge
    require_guarded(bridge.call.policy, [*_tool_names(services, user.context), *later_tools])

    user.add_event_handler("on_before_process_frame", events.user_receives)
    user.add_event_handler("on_before_push_frame", events.user_sends)
    assistant.add_event_handler("on_assistant_turn_stopped", events.assistant_spoke)
    assistant.add_event_handler("on_before_process_frame", events.assistant_receives)
    for service in services:
        service.process_frame = partial(events.llm_receives, service.process_frame)  # type: ignore[method-assign]
        service._functions = _GuardedRegistry(bridge, service._functions)  # type: ignore[assignment]
    return bridge.call


class _Events:
    """Pipecat awaits a frame's handlers in line, so a wait here holds back that frame."""

    def __init__(self, llm: FrameProcessor, context: LLMContext, **options: Any) -> None:
        self.bridge, self._llm, self._context = Bridge(self._say, **options), llm, context
        self._realtime = False
        self._caller_spoke = False  # since the LLM last ran; a greeting runs it too, and ends no turn
        self._last_key = ""

    async def user_receives(self, user: FrameProcessor, frame: Frame) -> None:
        if isinstance(frame, InputAudioRawFrame):
            self.bridge.feed(frame.audio, frame.sample_rate, frame.num_channels)
            # A speech-to-speech model waits for nobody, so it gets each note as soon as there is one.
            if self._realtime and (note := self.bridge.call.take_note()):
                await self._llm.queue_frame(LLMMessagesAppendFrame([_message(note)], run_llm=False))
        elif isinstance(frame, InputDTMFFrame):
            self._last_key = frame.button.value
            self.bridge.press(self._last_key, partial(self._reply_to_keys, user))
        elif isinstance(frame, TranscriptionFrame):
            if self._last_key and not frame.user_id and frame.text.endswith(self._last_key):
                return  # a DTMFAggregator's text for keys, which may be a PIN
            self.bridge.transcript(frame.text)
            self._caller_spoke |= bool(frame.text.strip())
        elif isinstance(frame, EagerTranscriptionFrame):
            self._caller_spoke = True
        elif isinstance(frame, LLMMessagesAppendFrame):
            for text in _user_texts(frame.messages):
                self.bridge.typed(text)
        elif isinstance(frame, LLMServiceMetadataFrame):
            self._realtime = frame.is_realtime_service

    def user_sends(self, _: FrameProcessor, frame: Frame) -> None:
        if isinstance(frame, LLMContextFrame) and self._caller_spoke and not self._realtime:
            self._caller_spoke = False
            self.bridge.end_turn()

    async def llm_receives(self, process: _Process, frame: Frame, direction: FrameDirection) -> None:
        """When the guard has something to say, that is the reply, and the LLM does not run."""
        if isinstance(frame, LLMContextFrame) and not self._realtime:
            if note := await self.bridge.note():
                for context in {self._context, frame.context}:  # a speculative run has its own copy
                    context.add_message(_message(note))
            if not frame.speculation and (line := self.bridge.call.take_line()):
                return await self._say(line)
        return await process(frame, direction)

    def assistant_spoke(self, _: FrameProcessor, message: AssistantTurnStoppedMessage) -> None:
        self.bridge.call.agent_said(message.content or "", interrupted=message.interrupted)

    async def assistant_receives(self, _: FrameProcessor, frame: Frame) -> None:
        if isinstance(frame, EndFrame | CancelFrame):
            await asyncio.wait([self.bridge.hang_up()], timeout=self.bridge.call.policy.hearing_seconds)

    async def _reply_to_keys(self, user: FrameProcessor) -> None:
        call = self.bridge.call
        if not self._realtime:
            await user.queue_frame(LLMRunFrame())
        elif line := call.take_line():
            await self._say(line)
        else:
            note = call.take_note()  # unless it went with the audio since
            await self._llm.queue_frame(LLMMessagesAppendFrame([_message(note)] * bool(note), run_llm=True))

    async def _say(self, line: str) -> None:
        service = self._llm.active_llm if isinstance(self._llm, LLMSwitcher) else self._llm
        if self._realtime:
            await service.queue_frame(LLMMessagesAppendFrame([_message(instruction(line))], run_llm=True))
            return
        for frame in (LLMFullResponseStartFrame(), LLMTextFrame(line), LLMFullResponseEndFrame()):
            await service.push_frame(frame)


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

        guarded = name is None or self._bridge.call.policy.guards(name)  # None is the catch-all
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
