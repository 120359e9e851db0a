"""Pipecat's speech-to-speech services differ in how they take a message in the middle of a call."""

import inspect
import logging
import re
from typing import Any

from pipecat.frames.frames import LLMContextFrame, LLMMessagesAppendFrame
from pipecat.processors.aggregators.llm_context import LLMContext

logger = logging.getLogger("heedful")

# Services go by name, since importing one needs its provider's packages.
OPENAI_LIVE = "OpenAILiveLLMService"
_TAKE_FRAMES = (
    "AWSNovaSonicLLMService",
    "GeminiLiveLLMService",
    "GrokRealtimeLLMService",
    "MetaRealtimeLLMService",
    "OpenAIRealtimeLLMService",
    "RimeRealtimeLLMService",
    "SonioxOmnioLLMService",
)
_ECHO = re.compile(r"<instruction>.*?(</instruction>|$)", re.DOTALL)


class Messenger:
    def __init__(self, context: LLMContext) -> None:
        self._context = context
        self._warned: set[str] = set()

    async def tell(self, service: Any, text: str, *, reply: bool) -> None:
        """With `reply` the model is to speak now. Otherwise the text informs its next reply."""
        if is_a(service, OPENAI_LIVE):
            from pipecat.services.openai.live import events

            kind = events.SessionCommentaryAppendEvent if reply else events.SessionInstructionsAppendEvent
            await service.send_client_event(kind(delegation_id=None, content=text))
        elif is_a(service, "UltravoxRealtimeLLMService") and _takes_urgency(service):
            urgency = "soon" if reply else "later"
            await service._send_user_text(f"<instruction>{text}</instruction>", urgency=urgency)
        elif is_a(service, "NvidiaOmniLLMService"):  # it sends the whole context with each turn
            self._context.add_message(message(text))
            if reply:
                await service.queue_frame(LLMContextFrame(self._context))
        else:
            if not is_a(service, *_TAKE_FRAMES):
                self._warn(type(service).__name__)
            await service.queue_frame(LLMMessagesAppendFrame([message(text)], run_llm=reply))

    def _warn(self, name: str) -> None:
        if name not in self._warned:
            self._warned.add(name)
            logger.warning(
                "%s is not known to take messages during a call, so it may get no notes on how the caller "
                "sounds, and no prompt after a silence or a key. Guarded tools are still held",
                name,
            )


def is_a(thing: object, *names: str) -> bool:
    return any(kind.__name__ in names for kind in type(thing).__mro__)


def message(text: str) -> Any:
    return {"role": "developer", "content": text}


def without_echo(transcript: str) -> str:
    """Ultravox takes our messages as the caller's text, so it may report them as the caller's words."""
    return _ECHO.sub("", transcript)


def _takes_urgency(service: Any) -> bool:
    """Ultravox's public way in, `InputTextRawFrame`, would have the model answer each note aloud."""
    send = getattr(service, "_send_user_text", None)
    return send is not None and "urgency" in inspect.signature(send).parameters
