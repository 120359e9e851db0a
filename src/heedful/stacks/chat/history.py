"""A request's messages, as the steps that matter to the guard."""

import hashlib
import re
from dataclasses import dataclass

from heedful.errors import DataError
from heedful.guard.policy import Policy
from heedful.guard.question import question
from heedful.stacks.chat.wire import Action, Message

MAX_AUDIO_PARTS = 500
BREAK = "\n\n"  # before a line of ours, in the rare stream that had already let some text through


@dataclass(frozen=True)
class Spoke:
    message: int
    audio: str | None  # base64
    text: str


@dataclass(frozen=True)
class Asked:
    tool: str
    question: str


@dataclass(frozen=True)
class Ran:
    tool: str
    question: str  # the one that would have been asked about it


@dataclass(frozen=True)
class HandedOver:
    pass


Step = Spoke | Asked | Ran | HandedOver


@dataclass(frozen=True)
class History:
    call_id: str
    steps: list[Step]
    settled: int  # so many steps lead up to the last reply, so an earlier request has reported them
    keys: list[bytes]  # keys[n] stands for the first n steps


def read(messages: list[Message], policy: Policy, call_id: str | None) -> History:
    """With no id from the client, a call is named after its first recording."""
    steps: list[Step] = []
    settled = 0
    for index, message in enumerate(messages):
        if message.role == "user":
            steps += _spoken(index, message)
        elif message.role == "assistant":
            steps += _replied(message, policy)
            settled = len(steps)
    recordings = [step.audio for step in steps if isinstance(step, Spoke) and step.audio]
    if len(recordings) > MAX_AUDIO_PARTS:
        raise DataError(f"the request is over the limit of {MAX_AUDIO_PARTS} audio parts")
    call_id = call_id or "chat-" + _chain(b"", recordings[:1]).hex()[:16]
    keys = [_chain(b"", call_id)]
    for step in steps:
        # Not the message's number: a system message that comes or goes changes nothing that was heard.
        keys.append(_chain(keys[-1], (step.audio, step.text) if isinstance(step, Spoke) else step))
    return History(call_id, steps, settled, keys)


def question_about(action: Action, policy: Policy) -> str:
    return question(action.tool, policy.tools[action.tool], action.arguments or {}).strip()


def _spoken(index: int, message: Message) -> list[Spoke]:
    audio = [part.input_audio for part in message.parts if part.type == "input_audio"]
    if not all(part and part.data for part in audio):
        raise DataError(f"messages.{index}: an input_audio part has no input_audio.data")
    turns = [Spoke(index, part.data, message.text) for part in audio if part]
    return turns or [Spoke(index, None, message.text)]


def _replied(message: Message, policy: Policy) -> list[Step]:
    ran = [
        Ran(each.tool, question_about(each, policy)) for each in message.actions if each.tool in policy.tools
    ]
    for line in (message.text, message.text.rpartition(BREAK)[2]):
        if line in (policy.handover.strip(), policy.nobody_free.strip()):
            return [*ran, HandedOver()]
        for tool in policy.tools:
            if _asks_about(tool, line, policy):
                return [*ran, Asked(tool, line)]
    return [*ran]


def _asks_about(tool: str, line: str, policy: Policy) -> bool:
    """Is this the tool's question, whatever arguments it names?"""
    rule = policy.tools[tool]
    bare, after = question(tool, rule, {}), rule.question.partition("{action}")[2]
    before = bare.removesuffix(after).lstrip()
    return bool(re.fullmatch(rf"{re.escape(before)}( \(.+\))?{re.escape(after.rstrip())}", line))


def _chain(key: bytes, value: object) -> bytes:
    return hashlib.sha256(key + repr(value).encode()).digest()
