"""An OpenAI Agents SDK realtime session hears the same words twice, calm and then frightened.

    pip install ".[openai-agents]"
    python examples/openai_agents_realtime.py

It needs no keys and no network. The lines marked `# heedful` are all that a real agent adds or changes.
The recordings are synthetic.
"""

import asyncio
import wave
from pathlib import Path

from agents import function_tool, set_tracing_disabled
from agents.realtime import (
    RealtimeAgent,
    RealtimeModelInputAudioTranscriptionCompletedEvent,
    RealtimeModelToolCallEvent,
)
from agents.realtime.testing import ScriptedRealtimeModel

import heedful  # heedful
from heedful.audio.resample import resample
from heedful.stacks.openai_agents import attach  # heedful

WORDS = "Yes, I authorised that transfer, please send it."


@function_tool
def approve_transfer(amount: int) -> str:
    """Send the money."""
    return f"Sent {amount}."


agent = RealtimeAgent(name="Teller", tools=[approve_transfer])


async def take_call(recording: Path):
    model = ScriptedRealtimeModel(strict=False)  # a real agent leaves the model out
    guard = attach(agent, policy="banking")  # heedful
    async with guard.session(model=model) as session:  # heedful
        await session.send_audio(microphone(recording))
        await model.emit(
            RealtimeModelInputAudioTranscriptionCompletedEvent("1", WORDS),
            RealtimeModelToolCallEvent("approve_transfer", "2", '{"amount": 8400}'),
        )
        async for event in session:
            if event.type == "tool_end":
                print("  the model is told:", event.output)
                break


def microphone(recording: Path) -> bytes:
    """The session takes 16-bit audio at 24 kHz."""
    with wave.open(str(recording)) as file:
        audio = heedful.Audio(memoryview(file.readframes(file.getnframes())).cast("h"), file.getframerate())
    return (resample(audio.samples, audio.rate, 24_000).clip(-1, 1) * 32767).astype("<i2").tobytes()


if __name__ == "__main__":
    set_tracing_disabled(True)
    heedful.warm_up(recogniser=None)  # heedful
    for name in ("calm.wav", "frightened.wav"):
        print(f"{name}: {WORDS}")
        asyncio.run(take_call(Path(__file__).with_name(name)))
