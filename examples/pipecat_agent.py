"""A Pipecat agent hears the same words twice, calm and then frightened. It needs no keys and no network.

    pip install ".[pipecat]"
    python examples/pipecat_agent.py

The lines marked `# heedful` are all that a real agent adds. The recordings are synthetic.
"""

import asyncio
import json
import wave
from pathlib import Path

from loguru import logger
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.services.llm_service import FunctionCallParams, LLMService
from pipecat.turns.user_turn_strategies import ExternalUserTurnStrategies
from pipecat.workers.runner import WorkerRunner

import heedful  # heedful
from heedful.stacks.pipecat import attach  # heedful

WORDS = "Yes, I authorised that transfer, please send it."


async def approve_transfer(params: FunctionCallParams, amount: int):
    """Send the money."""
    await params.result_callback(f"Sent {amount}.")


async def take_call(recording: Path):
    llm = ScriptedLLM()
    user, assistant = LLMContextAggregatorPair(
        LLMContext(tools=[approve_transfer]),
        user_params=LLMUserAggregatorParams(user_turn_strategies=ExternalUserTurnStrategies()),
    )
    attach(llm, user, assistant, policy="banking")  # heedful
    worker = PipelineWorker(Pipeline([user, llm, assistant]), enable_rtvi=False)

    @worker.event_handler("on_pipeline_started")
    async def play(worker, _):
        await worker.queue_frames(caller(recording))

    @assistant.event_handler("on_assistant_turn_stopped")
    async def show(_, turn):
        if turn.content:
            print("  agent:", turn.content)
            await worker.stop_when_done()

    runner = WorkerRunner()
    await runner.add_workers(worker)
    await runner.run()


# Stand-ins for a transport, a recogniser and an LLM.


def caller(recording: Path):
    with wave.open(str(recording)) as file:
        audio = frames.InputAudioRawFrame(file.readframes(file.getnframes()), file.getframerate(), 1)
    return [
        frames.ProposedUserStartedSpeakingFrame(),
        audio,
        frames.TranscriptionFrame(WORDS, "caller", ""),
        frames.ProposedUserStoppedSpeakingFrame(),
    ]


class ScriptedLLM(LLMService):
    """Ignores the note, as real ones often do, and goes straight for the transfer."""

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if not isinstance(frame, frames.LLMContextFrame):
            await self.push_frame(frame, direction)
            return
        last = frame.context.get_messages()[-1]
        if last["role"] == "developer":
            print("  note: ", last["content"])
        await self.push_frame(frames.LLMFullResponseStartFrame())
        if last["role"] == "tool":
            result = json.loads(last["content"])
            await self.push_frame(frames.LLMTextFrame(result.split('"')[1] if '"' in result else result))
        else:
            transfer = frames.FunctionCallFromLLM("approve_transfer", "1", {"amount": 8400}, frame.context)
            await self.run_function_calls([transfer])
        await self.push_frame(frames.LLMFullResponseEndFrame())


if __name__ == "__main__":
    logger.disable("pipecat")
    heedful.warm_up(recogniser=None)  # heedful
    for name in ("calm.wav", "frightened.wav"):
        print(f"{name}: {WORDS}")
        asyncio.run(take_call(Path(__file__).with_name(name)))
