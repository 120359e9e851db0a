"""A request's messages, as the steps that matter to the guard."""

import hashlib
from dataclasses import dataclass

from heedful.call.transcript import UNKNOWN_WORDS
from heedful.errors import DataError
from heedful.guard.policy import Policy
from heedful.stacks.chat.wire import Action, Message

MAX_AUDIO_PARTS = 500
BREAK = "\n\n"  # before a line of ours, in the rare stream that had already let some text through


@dataclass(frozen=True)
class Spoke:
    message: int
    audio: str | None  # base64
    text: str


@dataclass(frozen=True)
class Said:
    text: str


Step = Spoke | Said | Action


@dataclass(frozen=True)
class History:
    call_id: str
    steps: list[Step]
    settled: int  # so many steps lead up to the last reply, so an earlier request has reported them
    keys: list[bytes]  # keys[n] stands for the first n steps

    @property
    def log_key(self) -> str:
        """For the log's digests. Every replica finds the same, from what the log does not hold."""
        first = next((step for step in self.steps if isinstance(step, Spoke)), None)
        return _chain(b"log", first and (first.audio, first.text)).hex()


def read(messages: list[Message], policy: Policy, call_id: str | None) -> History:
    """With no id from the client, a call is named after its first recording."""
    steps: list[Step] = []
    settled = 0
    for index, message in enumerate(messages):
        if message.role == "user":
            steps += _spoken(index, message)
        elif message.role == "assistant":
            steps += [action for action in message.actions if policy.guards(action.tool)]
            if text := message.text or (message.audio and (message.audio.transcript or UNKNOWN_WORDS)):
                steps.append(Said(text))
            settled = len(steps)
    recordings = [step.audio for step in steps if isinstance(step, Spoke) and step.audio]
    if len(recordings) > MAX_AUDIO_PARTS:
        raise DataError(f"the request is over the limit of {MAX_AUDIO_PARTS} audio parts")
    call_id = call_id or "chat-" + _chain(b"", recordings[:1]).hex()[:16]
    keys = [_chain(b"", (call_id, policy.id))]
    for step in steps:
        # Not the message's number: a system message that comes or goes changes nothing that was heard.
        keys.append(_chain(keys[-1], (step.audio, step.text) if isinstance(step, Spoke) else step))
    return History(call_id, steps, settled, keys)


def _spoken(index: int, message: Message) -> list[Spoke]:
    audio = [part.input_audio for part in message.parts if part.type == "input_audio"]
    if not all(part and part.data for part in audio):
        raise DataError(f"messages.{index}: an input_audio part has no input_audio.data")
    turns = [Spoke(index, part.data, message.text) for part in audio if part]
    return turns or [Spoke(index, None, message.text)]


def _chain(key: bytes, value: object) -> bytes:
    return hashlib.sha256(key + repr(value).encode()).digest()
