"""The guard inside a Pipecat pipeline."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial
from typing import Any

from pipecat.frames.frames import (
    CancelFrame,
    EagerTranscriptionFrame,
    EndFrame,
    Frame,
    InputAudioRawFrame,
    InputDTMFFrame,
    InputTextRawFrame,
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
from pipecat.processors.aggregators.llm_response_universal import LLMAssistantAggregator, LLMUserAggregator
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor
from pipecat.services.llm_service import LLMService

from heedful.call import Call
from heedful.call.call import FilePath
from heedful.call.hearer import Words
from heedful.guard.policy import Policy
from heedful.stacks.bridge import Bridge
from heedful.stacks.gate import instruction, require_guarded
from heedful.stacks.internals import require_internals
from heedful.stacks.pipecat_notes import OPENAI_LIVE, Messenger, is_a, message, without_echo
from heedful.stacks.pipecat_speech import Speech
from heedful.stacks.pipecat_veto import NEEDS, GuardedRegistry, refuse_tools_that_run_elsewhere, tool_names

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
    require_internals("pipecat-ai", "1.15.0", NEEDS)
    services = llm.llms if isinstance(llm, LLMSwitcher) else [llm]
    events = _Events(llm, user.context, policy=policy, words=words, **options)
    bridge = events.bridge
    for service in services:
        refuse_tools_that_run_elsewhere(service, bridge.call.policy)
    require_guarded(bridge.call.policy, [*tool_names(services, user.context), *later_tools])

    user.add_event_handler("on_before_process_frame", events.user_receives)
    user.add_event_handler("on_before_push_frame", events.user_sends)
    Speech(user, assistant, bridge.call)
    assistant.add_event_handler("on_before_process_frame", events.assistant_receives)
    for service in services:
        service.process_frame = partial(events.llm_receives, service.process_frame)  # type: ignore[method-assign]
        service._functions = GuardedRegistry(bridge, service._functions)  # type: ignore[assignment]
    return bridge.call


class _Events:
    """Pipecat awaits a frame's handlers in line, so a wait here holds back that frame."""

    def __init__(self, llm: FrameProcessor, context: LLMContext, **options: Any) -> None:
        self.bridge, self._llm, self._context = Bridge(self._say, **options), llm, context
        self._messenger = Messenger(context)
        self._announced_realtime = False
        self._caller_spoke = False  # since the LLM last ran; a greeting runs it too, and ends no turn
        self._last_key = ""

    @property
    def _service(self) -> FrameProcessor:
        return self._llm.active_llm if isinstance(self._llm, LLMSwitcher) else self._llm

    @property
    def _realtime(self) -> bool:
        """OpenAI Live is a speech-to-speech service, but does not announce itself as one."""
        return self._announced_realtime or is_a(self._service, OPENAI_LIVE)

    async def user_receives(self, user: FrameProcessor, frame: Frame) -> None:
        if isinstance(frame, InputAudioRawFrame):
            self.bridge.feed(frame.audio, frame.sample_rate, frame.num_channels)
            # A speech-to-speech model waits for nobody, so it gets each note as soon as there is one.
            if self._realtime and (note := self.bridge.call.take_note()):
                self.bridge.spawn(self._messenger.tell(self._service, note, reply=False))
        elif isinstance(frame, InputDTMFFrame):
            self._last_key = frame.button.value
            self.bridge.press(self._last_key, partial(self._reply_to_keys, user))
        elif isinstance(frame, TranscriptionFrame):
            if self._last_key and not frame.user_id and frame.text.endswith(self._last_key):
                return  # a DTMFAggregator's text for keys, which may be a PIN
            self.bridge.transcript(without_echo(frame.text))
            self._caller_spoke |= bool(frame.text.strip())
        elif isinstance(frame, EagerTranscriptionFrame):
            self._caller_spoke = True
        elif isinstance(frame, LLMMessagesAppendFrame):
            for text in _user_texts(frame.messages):
                self.bridge.typed(text)
        elif isinstance(frame, InputTextRawFrame):
            self.bridge.typed(frame.text)
        elif isinstance(frame, LLMServiceMetadataFrame):
            self._announced_realtime = frame.is_realtime_service

    def user_sends(self, _: FrameProcessor, frame: Frame) -> None:
        if isinstance(frame, LLMContextFrame) and self._caller_spoke and not self._realtime:
            self._caller_spoke = False
            self.bridge.end_turn()

    async def llm_receives(self, process: _Process, frame: Frame, direction: FrameDirection) -> None:
        """When the guard has something to say, that is the reply, and the LLM does not run."""
        if isinstance(frame, LLMContextFrame) and not self._realtime:
            if note := await self.bridge.note():
                for context in {self._context, frame.context}:  # a speculative run has its own copy
                    context.add_message(message(note))
            if not frame.speculation and (line := self.bridge.call.take_line()):
                return await self._say(line)
        return await process(frame, direction)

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
            if note := call.take_note():  # unless it went with the audio since
                await self._messenger.tell(self._service, note, reply=False)
            await self._messenger.tell(self._service, "The caller has answered with a key.", reply=True)

    async def _say(self, line: str) -> None:
        if self._realtime:
            await self._messenger.tell(self._service, instruction(line), reply=True)
            return
        for frame in (LLMFullResponseStartFrame(), LLMTextFrame(line), LLMFullResponseEndFrame()):
            await self._service.push_frame(frame)


def _user_texts(messages: list[Any]) -> Iterator[str]:
    for each in messages:
        if isinstance(each, dict) and each.get("role") == "user":
            content = each.get("content") or ""
            yield content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)
