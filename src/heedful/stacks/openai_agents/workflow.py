"""The replies of a voice pipeline: the guard's line if it has one, and otherwise the agent's."""

from collections import deque
from collections.abc import AsyncIterator
from typing import Any

from agents import Agent, Runner, RunResultStreaming, TResponseInputItem
from agents.voice import VoiceWorkflowBase, VoiceWorkflowHelper

from heedful.stacks.bridge import Bridge
from heedful.stacks.openai_agents.tools import Tools


class Line(str):
    """Something to say. A pipeline speaks only in reply to a transcript, so this travels as one."""


class Workflow(VoiceWorkflowBase):
    def __init__(self, bridge: Bridge, tools: Tools, agent: Agent[Any], context: Any) -> None:
        self.replies: deque[str] = deque()  # whose audio has not all been handed out
        self._bridge, self._agent, self._context = bridge, agent, context
        self._history: list[TResponseInputItem] = []
        self._running: RunResultStreaming | None = None
        self._line = ""
        tools.on_hold = self._held

    async def run(self, transcription: str) -> AsyncIterator[str]:
        replies, said = self.replies, ""
        self._line = (
            str(transcription) if isinstance(transcription, Line) else await self._take(transcription)
        )
        if not self._line:
            self._running = result = Runner.run_streamed(self._agent, self._history, context=self._context)
            async for text in VoiceWorkflowHelper.stream_text_from(result):
                if text:
                    said += text
                    yield text
            self._history, self._agent = result.to_input_list(), result.last_agent
        if line := self._line:
            self._history.append({"role": "assistant", "content": line})
            yield f" {line}" if said else line
        if said or line:
            replies.append(f"{said} {line}".strip())

    async def _take(self, words: str) -> str:
        """Add the caller's turn and its note. Returns the guard's line, if it has one."""
        if words:
            self._history.append({"role": "user", "content": words})
        if note := await self._bridge.note():
            self._history.append({"role": "system", "content": note})
        return self._bridge.call.take_line()

    def _held(self) -> None:
        if self._running and (line := self._bridge.call.take_line()):
            self._line = line
            self._running.cancel("after_turn")  # the other tools finish, and the LLM does not run again
