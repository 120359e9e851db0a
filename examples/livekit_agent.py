"""A LiveKit agent hears the same words twice, calm and then frightened. It needs no keys, room or network.

    pip install ".[livekit]"
    python examples/livekit_agent.py

The lines marked `# heedful` are all that a real agent adds. The recordings are synthetic.
"""

import asyncio
import logging
import wave
from pathlib import Path

from livekit import rtc
from livekit.agents import Agent, AgentSession, function_tool, llm, stt
from livekit.agents.voice import io

import heedful  # heedful
from heedful.stacks.livekit import attach  # heedful

WORDS = "Yes, I authorised that transfer, please send it."


@function_tool
async def approve_transfer(amount: int):
    """Send the money."""
    return f"Sent {amount}."


async def take_call(recording: Path):
    session = AgentSession(
        stt=ScriptedSTT(), llm=ScriptedLLM(), vad=None, turn_handling={"turn_detection": "stt"}
    )
    agent = Agent(instructions="You are a bank's phone agent.", tools=[approve_transfer])
    attach(session, agent, policy="banking")  # heedful

    items = asyncio.Queue()
    session.on("conversation_item_added", lambda event: items.put_nowait(event.item))
    session.input.audio = Caller(recording)
    await session.start(agent)
    while getattr(item := await items.get(), "role", None) != "assistant":
        pass
    print("  agent:", item.text_content)
    await session.aclose()


# Stand-ins for a room, a recogniser and an LLM.


class Caller(io.AudioInput):
    def __init__(self, recording: Path):
        super().__init__(label=recording.name)
        self.frames = asyncio.Queue()
        with wave.open(str(recording)) as file:
            length = file.getnframes()
            self.frames.put_nowait(rtc.AudioFrame(file.readframes(length), file.getframerate(), 1, length))

    async def __anext__(self):
        return await self.frames.get()


class ScriptedSTT(stt.STT):
    def __init__(self):
        super().__init__(capabilities=stt.STTCapabilities(streaming=True, interim_results=False))

    def stream(self, *, conn_options, **_):
        return ScriptedWords(stt=self, conn_options=conn_options)

    async def _recognize_impl(self, *_, **__):
        raise NotImplementedError


class ScriptedWords(stt.RecognizeStream):
    async def _run(self):
        kinds, heard = stt.SpeechEventType, [stt.SpeechData(language="en", text=WORDS)]
        async for _ in self._input_ch:
            for kind in (kinds.START_OF_SPEECH, kinds.FINAL_TRANSCRIPT, kinds.END_OF_SPEECH):
                self._event_ch.send_nowait(stt.SpeechEvent(kind, alternatives=heard))


class ScriptedLLM(llm.LLM):
    def chat(self, *, chat_ctx, tools, conn_options, **_):
        return ScriptedReply(self, chat_ctx=chat_ctx, tools=tools, conn_options=conn_options)


class ScriptedReply(llm.LLMStream):
    """Ignores the note, as real LLMs often do, and goes straight for the transfer."""

    async def _run(self):
        last = self.chat_ctx.items[-1]
        if last.type == "function_call_output":
            delta = llm.ChoiceDelta(content=last.output.split('"')[1] if last.is_error else last.output)
        else:
            if last.role == "system":
                print("  note: ", last.text_content)
            call = llm.FunctionToolCall(name="approve_transfer", arguments='{"amount": 8400}', call_id="1")
            delta = llm.ChoiceDelta(tool_calls=[call])
        self._event_ch.send_nowait(llm.ChatChunk(id="reply", delta=delta))


if __name__ == "__main__":
    logging.getLogger("livekit.agents").setLevel(logging.ERROR)
    heedful.warm_up(recogniser=None)  # heedful
    for name in ("calm.wav", "frightened.wav"):
        print(f"{name}: {WORDS}")
        asyncio.run(take_call(Path(__file__).with_name(name)))
