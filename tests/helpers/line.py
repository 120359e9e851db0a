"""One call through any integration, with an LLM that tries its tool calls on every turn.

`turn`, `type` and `press` return what the agent says next, and `ran` holds the amounts sent.
"""

from contextlib import AsyncExitStack

from rig import banking
from support import joined, saved

TOOL, DONE = "approve_transfer", "That is done."


def pcm(audio):
    return saved(joined(audio).samples, "s16le")


def told(results):
    """What an obedient model says after these results."""
    held = [result for result in results if "Not done" in result]
    return held[-1].split('"')[1] if held else DONE


class Line(AsyncExitStack):
    """With `cut`, the caller talks over the reply."""

    lacks = ()  # of "arguments", "typing", "gaps", "keys" and "story"

    def __init__(self):
        super().__init__()
        self.ran, self.policy = [], banking()

    async def __aenter__(self):
        await self.open()
        return self

    async def open(self): ...

    def send(self, amount):
        self.ran.append(amount)
        return DONE
