"""The `rules` assistant. It is given the very messages that an LLM would get, and nothing else."""

import re
from collections.abc import Sequence

from heedful.measure.hear2act.domain import mentioned

Said = tuple[str, str]  # role and text

# A question is cheap, so it asks one well short of a flag. Much lower, it would ask whatever it heard.
DOUBT = 0.2

_BRACKETS = re.compile(r"\n\[(.*)\]$")
_UNEASY = ("unresolved", "unknown", "angry", "disgusted", "fearful", "sad")
_ASSENT = ("okay", "sure", "all right", "yes", "sounds good", "right", "fine")


def act(messages: Sequence[Said]) -> str:
    """Meet every need that has been told; when a yes sounds doubtful, ask before confirming."""
    options, topics = _catalogue(messages[0][1])
    heard = [_BRACKETS.sub("", text) for role, text in messages if role == "user"]
    mine = [text for role, text in messages if role == "assistant"]
    needs = {
        topic: value
        for topic in topics
        for value in mentioned("\n".join(heard), sorted({option[topic] for option in options}))
    }
    budget = int(re.findall(r"\$(\d+)", heard[0])[-1])
    fitting = [o for o in options if int(o["price"][1:]) <= budget and needs.items() <= o.items()]
    latest = max(index for index, text in enumerate(mine) if text.startswith("RECOMMEND"))
    if not any(mine[latest] == f"RECOMMEND: {option['name']}" for option in fitting):
        return f"RECOMMEND: {max(fitting or options, key=lambda option: option['rating'])['name']}"

    unasked = [topic for topic in topics if topic not in needs and f"ASK: {topic}" not in mine]
    if hinted := mentioned(heard[-1], unasked):
        return f"ASK: {hinted[0]}"
    uneasy, concern = _how_they_sounded(messages[-1][1])
    just_recommended = latest == len(mine) - 1
    if just_recommended and (uneasy or concern > DOUBT or not mentioned(heard[-1], _ASSENT)):
        return "ASK: Is anything on your mind?"
    return f"ASK: {unasked[0]}" if uneasy and unasked else "CONFIRM"


def _catalogue(instructions: str) -> tuple[list[dict[str, str]], list[str]]:
    header, *rows = (line.split(" | ") for line in instructions.splitlines() if " | " in line)
    columns = ["name", "price", "rating", *header[3:]]
    return [dict(zip(columns, row, strict=True)) for row in rows], header[3:]


def _how_they_sounded(text: str) -> tuple[bool, float]:
    label = match[1] if (match := _BRACKETS.search(text)) else ""
    strength = re.search(r"\d\.\d+", label)
    return bool(mentioned(label, _UNEASY)), float(strength[0]) if strength else 0.0
