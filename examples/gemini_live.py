"""A Gemini Live agent hears the same words twice, calm and then frightened. It needs no keys or network.

    pip install ".[gemini]"
    python examples/gemini_live.py

The lines marked `# heedful` are all that a real agent adds. The recordings are synthetic.
"""

import asyncio
import wave
from contextlib import asynccontextmanager
from pathlib import Path

from google.genai import types

import heedful  # heedful
from heedful.stacks.gemini import attach  # heedful

WORDS = "Yes, I authorised that transfer, please send it."
CONFIG = {
    "response_modalities": ["AUDIO"],
    "tools": [{"function_declarations": [{"name": "approve_transfer"}]}],
    "input_audio_transcription": {},
    "output_audio_transcription": {},  # heedful
}


async def take_call(recording: Path):
    # The script marks its transcripts as finished. A real agent leaves `words` out, and heedful transcribes.
    async with (
        attach(CONFIG, policy="banking", words="host") as guard,  # heedful
        connect() as live,  # a real agent uses client.aio.live.connect(model=MODEL, config=CONFIG)
    ):
        session = guard.wrap(live)  # heedful
        with wave.open(str(recording)) as file:
            pcm = file.readframes(file.getnframes())
        await session.send_realtime_input(audio=types.Blob(data=pcm, mime_type="audio/pcm;rate=16000"))

        async for message in session.receive():
            for call in message.tool_call.function_calls if message.tool_call else ():
                output = f"Sent {call.args['amount']}."  # only calls that may run get here
                response = types.FunctionResponse(id=call.id, name=call.name, response={"output": output})
                await session.send_tool_response(function_responses=[response])


# A stand-in for Google's end, which goes straight for the transfer.


class ScriptedSession:
    session_id = setup_complete = None

    def __init__(self):
        self.messages = asyncio.Queue()

    async def send_realtime_input(self, **_):
        transfer = {"id": "1", "name": "approve_transfer", "args": {"amount": 8400}}
        heard = {"input_transcription": {"text": WORDS, "finished": True}}
        self.messages.put_nowait(types.LiveServerMessage(server_content=heard))
        self.messages.put_nowait(types.LiveServerMessage(tool_call={"function_calls": [transfer]}))

    async def send_tool_response(self, *, function_responses):
        print("  the model is told:", function_responses[0].response["output"])
        self.messages.put_nowait(None)

    async def receive(self):
        while message := await self.messages.get():
            yield message

    async def close(self): ...


@asynccontextmanager
async def connect():
    yield ScriptedSession()


if __name__ == "__main__":
    heedful.warm_up(recogniser=None)  # heedful
    for name in ("calm.wav", "frightened.wav"):
        print(f"{name}: {WORDS}")
        asyncio.run(take_call(Path(__file__).with_name(name)))
