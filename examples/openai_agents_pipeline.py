"""An OpenAI Agents SDK voice pipeline hears the same words twice, calm and then frightened.

    pip install ".[openai-agents]"
    python examples/openai_agents_pipeline.py

It needs no keys and no network. The lines marked `# heedful` are all that a real agent adds or changes.
The recordings are synthetic.
"""

import asyncio
import wave
from pathlib import Path

import numpy as np
from agents import Agent, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call
from agents.voice import AudioInput
from agents.voice.testing import ScriptedSTTModel, ScriptedTTSModel

import heedful  # heedful
from heedful.stacks.openai_agents import attach  # heedful

WORDS = "Yes, I authorised that transfer, please send it."


@function_tool
def approve_transfer(amount: int) -> str:
    """Send the money."""
    print(f"  tool:  Sent {amount}.")
    return "Sent."


async def take_call(recording: Path):
    # Stand-ins for the three models. The LLM ignores the note, and goes straight for the transfer.
    transfer = function_call("approve_transfer", {"amount": 8400}, call_id="1")
    llm = ScriptedModel([[transfer], [assistant_message("That is done.")]])
    stt, tts = ScriptedSTTModel([WORDS]), ScriptedTTSModel([[bytes(480)]] * 3)

    agent = Agent(name="Teller", tools=[approve_transfer], model=llm)
    guard = attach(agent, policy="banking")  # heedful
    pipeline = guard.pipeline(stt_model=stt, tts_model=tts)  # heedful

    with wave.open(str(recording)) as file:
        audio = AudioInput(np.frombuffer(file.readframes(file.getnframes()), "<i2"), file.getframerate())
    async for _ in (await pipeline.run(audio)).stream():
        pass  # a real agent plays the audio here
    print("  agent:", *(each.text for each in tts.calls))
    await guard.call.ahang_up()  # heedful; streamed input hangs up by itself


if __name__ == "__main__":
    set_tracing_disabled(True)
    heedful.warm_up(recogniser=None)  # heedful
    for name in ("calm.wav", "frightened.wav"):
        print(f"{name}: {WORDS}")
        asyncio.run(take_call(Path(__file__).with_name(name)))
