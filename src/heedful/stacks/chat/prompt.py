"""The messages that the model gets: the client's, with our notes between them."""

from collections import defaultdict

from heedful.guard.phrasing import note_on
from heedful.records import Turn
from heedful.stacks.chat.history import History, Spoke
from heedful.stacks.chat.wire import Json

NO_WORDS = "(no words were made out)"


def prompt(
    messages: list[Json], history: History, turns: list[Turn], text_only: bool, noted: bool
) -> list[Json]:
    """Earlier turns keep their notes, so the prompt only grows and the provider's own cache still hits."""
    heard: dict[int, list[Turn]] = defaultdict(list)
    for step, turn in zip((step for step in history.steps if isinstance(step, Spoke)), turns, strict=True):
        heard[step.message].append(turn)
    role = note_role(messages)
    result = []
    for index, message in enumerate(messages):
        spoken = isinstance(message.get("content"), list) and any(
            p["type"] == "input_audio" for p in message["content"]
        )
        result.append(_in_words(message, heard[index]) if text_only and spoken and heard[index] else message)
        if noted and (note := note_on(heard[index])):
            result.append({"role": role, "content": note})
    return result


def note_role(messages: list[Json]) -> str:
    return "developer" if any(message["role"] == "developer" for message in messages) else "system"


def _in_words(message: Json, turns: list[Turn]) -> Json:
    parts = [part for part in message["content"] if part["type"] != "input_audio"]
    if not any((part.get("text") or "").strip() for part in parts):
        parts.append({"type": "text", "text": " ".join(turn.text for turn in turns).strip() or NO_WORDS})
    if all(part.keys() == {"type", "text"} for part in parts):  # not every server takes a list
        return {**message, "content": " ".join(part["text"] or "" for part in parts).strip()}
    return {**message, "content": parts}
