"""Telling the Call what a Pipecat agent said aloud, which is not always what joins its history."""

from pipecat.frames.frames import (
    BotStartedSpeakingFrame,
    BotStoppedSpeakingFrame,
    ErrorFrame,
    Frame,
    InterruptionFrame,
    TTSStartedFrame,
    TTSStoppedFrame,
    TTSTextFrame,
)
from pipecat.processors.aggregators.llm_response_universal import (
    AssistantTurnStoppedMessage,
    LLMAssistantAggregator,
    LLMUserAggregator,
)
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.services.tts_service import TTSService

from heedful.call import Call


class Speech:
    """An assistant's turn begins when the LLM runs, and may never make a sound. So this goes by the sound."""

    def __init__(self, user: LLMUserAggregator, assistant: LLMAssistantAggregator, call: Call) -> None:
        self._call = call
        self._just_failed = self._ever_failed = False  # of the voice, which passes its words on all the same
        self._playing = False
        self._in_turn = self._sounded = False  # of the assistant's turn
        self._started = False  # the Call awaits a message's words
        self._aside: list[str] | None = None  # the words so far of speech that is kept out of the history
        assistant.add_event_handler("on_assistant_turn_started", self._turn_started)
        assistant.add_event_handler("on_assistant_turn_stopped", self._turn_stopped)
        assistant.add_event_handler("on_before_process_frame", self._receives)
        user.add_event_handler("on_before_process_frame", self._note_fault)  # errors travel upstream

    def _note_fault(self, _: FrameProcessor, frame: Frame) -> None:
        if isinstance(frame, ErrorFrame) and isinstance(frame.processor, TTSService):
            self._just_failed = self._ever_failed = True

    def _turn_started(self, _: FrameProcessor) -> None:
        self._in_turn = True
        if self._playing:  # it follows other speech with no gap
            self._sound()

    def _turn_stopped(self, _: FrameProcessor, turn: AssistantTurnStoppedMessage) -> None:
        sounded, self._sounded, self._in_turn = self._sounded, False, False
        # The fault may have come while an earlier message was still playing.
        unspoken, self._just_failed = self._just_failed or (self._ever_failed and not sounded), False
        if sounded or turn.content:
            self._said(turn.content or "", turn.interrupted or unspoken)
        if self._aside is not None:  # this handler runs in a task, which the next frames can overtake
            self._start()

    def _receives(self, _: FrameProcessor, frame: Frame) -> None:
        if isinstance(frame, BotStartedSpeakingFrame):
            self._playing = True
            self._sound()
        elif isinstance(frame, BotStoppedSpeakingFrame):
            self._playing = False
        elif isinstance(frame, TTSStartedFrame):
            self._end_aside(interrupted=False)  # some processors drop the frame that would have ended it
            if not frame.append_to_context:
                self._aside = []
                self._start()
        elif isinstance(frame, TTSTextFrame) and self._aside is not None:
            if frame.text_type != "backchannel":  # that asks nothing
                self._aside.append(frame.text)
        elif isinstance(frame, TTSStoppedFrame | InterruptionFrame):
            self._end_aside(interrupted=isinstance(frame, InterruptionFrame))

    def _end_aside(self, interrupted: bool) -> None:
        if self._aside is not None:
            self._said(" ".join(self._aside), interrupted)
            self._aside, self._sounded = None, self._sounded and self._in_turn

    def _sound(self) -> None:
        self._sounded = True
        if self._in_turn:  # or no words would follow
            self._start()

    def _start(self) -> None:
        if not self._started:
            self._started = True
            self._call.agent_started()

    def _said(self, text: str, interrupted: bool) -> None:
        self._started = False
        self._call.agent_said(text, interrupted=interrupted)
