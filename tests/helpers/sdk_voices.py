"""Speech models for the Agents SDK's pipeline. Its own scripted ones cannot wait for a test's next turn."""

import asyncio

from agents.voice import StreamedTranscriptionSession, STTModel, TTSModel


class Recogniser(STTModel, StreamedTranscriptionSession):
    model_name = "scripted"

    def __init__(self):
        self.words = asyncio.Queue()

    async def heard(self, words):
        """The words for the next chunk of audio."""
        await self.words.put(words)

    async def transcribe(self, *_):
        return await self.words.get()

    async def create_session(self, input, *_):
        self.input = input
        return self

    async def transcribe_turns(self):
        while await self.input.queue.get() is not None:
            yield await self.words.get()

    async def close(self): ...


class Voice(TTSModel):
    model_name = "scripted"

    def __init__(self):
        self.said, self.seconds = [], 0

    async def run(self, text, settings):
        self.said.append(text.strip())
        yield bytes(2 + self.seconds * 48_000)
