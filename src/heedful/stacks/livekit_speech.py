"""Telling the Call what a LiveKit agent said aloud, which is not always what joins its history."""

from typing import Any
from weakref import WeakKeyDictionary

from livekit.agents import AgentSession, AgentStateChangedEvent, ConversationItemAddedEvent, llm
from livekit.agents.voice import SpeechHandle

from heedful.call import Call
from heedful.call.transcript import UNKNOWN_WORDS


class Speech:
    def __init__(self, session: AgentSession[Any], call: Call) -> None:
        self._session, self._call, self._say = session, call, session.say
        self._sounding: SpeechHandle | None = None  # until the Call has its words
        self._texts: WeakKeyDictionary[SpeechHandle, str] = WeakKeyDictionary()
        session.on("agent_state_changed", self._state_changed)
        session.on("conversation_item_added", self._item_added)

    def say(self, text: Any, **options: Any) -> SpeechHandle:
        """In place of the session's, since no event has the words if `add_to_chat_ctx` is off."""
        speech = self._say(text, **options)
        if isinstance(text, str):
            self._texts[speech] = text.strip()
        return speech

    def _state_changed(self, event: AgentStateChangedEvent) -> None:
        speech = self._session.current_speech
        # Speech that pauses for the caller and then goes on has not begun anew.
        if event.new_state == "speaking" and speech and speech is not self._sounding:
            self._ended(self._sounding)
            self._sounding = speech
            speech.add_done_callback(self._ended)
            self._call.agent_started()

    def _item_added(self, event: ConversationItemAddedEvent) -> None:
        item = event.item
        if isinstance(item, llm.ChatMessage) and item.role == "assistant":  # added once it has been played
            self._sounding = None
            self._call.agent_said(item.text_content or "", interrupted=item.interrupted)

    def _ended(self, speech: SpeechHandle | None) -> None:
        if speech and speech is self._sounding:
            self._sounding = None
            self._call.agent_said(self._texts.get(speech) or UNKNOWN_WORDS, interrupted=speech.interrupted)
