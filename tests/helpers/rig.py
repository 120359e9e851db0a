"""A scripted call through a real voice framework. Each framework's rig fills in the services."""

import asyncio
import functools
import itertools
import time
from collections import deque

import numpy as np
from support import CALM, RATE, joined

from heedful import Policy
from heedful.audio.resample import resample

TRANSFER, BALANCE = ("approve_transfer", {"amount": 8400}), ("get_balance", {})
ASK = object()  # the guard's line, which a speech-to-speech model takes from the latest refusal
POLL_SECONDS = 0.003


def banking(**changes):
    """Patient unless told otherwise, so that a busy machine holds no calm caller."""
    return Policy.load("banking").model_copy(update={"hearing_seconds": 60} | changes)


class Rig:
    def __init__(self, realtime=False, rate=RATE, channels=1, **options):
        self.realtime, self.rate, self.channels = realtime, rate, channels
        self.options = {"policy": banking(), **options}
        self.script = deque()  # the model's next replies: words, ASK, or a list of tool calls
        self.ran = []  # (tool, arguments)
        self.results, self.notes, self.user_texts = [], [], []  # as the model has seen them
        self.said = []  # the agent's turns, once they are over
        self.speaker = asyncio.Event()  # once cleared, the agent's speech never finishes playing
        self.speaker.set()
        self.playing = False

    @property
    def question(self):
        return next(result for result in reversed(self.results) if "Not done" in result).split('"')[1]

    def reply(self):
        step = self.script.popleft() if self.script else []
        return self.question if step is ASK else step() if callable(step) else step

    def expect(self, replies):
        """In a cascade the guard speaks for itself, and the model is not run."""
        self.script.extend(reply for reply in replies if self.realtime or reply is not ASK)

    def play_on(self):
        self.speaker.set()

    async def send(self, *parts):
        samples = resample(joined(*parts).samples, RATE, self.rate)
        pcm = np.repeat((samples.clip(-1, 1) * 32767).astype("<i2"), self.channels).tobytes()
        size = self.rate // 2 * 2 * self.channels  # long frames, since each costs a trip down the pipeline
        for start in range(0, len(pcm), size):
            await self.send_frame(pcm[start : start + size])

    async def speak(self, clip, words, *replies):
        """The caller takes a turn, with a pause too short for heedful to end it unaided."""
        self.expect(replies)
        await self.start_speaking()
        await self.send(clip, 0.3)
        await self.stop_speaking(words)

    async def turn(self, clip, words, *replies):
        """As `speak`, and waits for the agent to say the last reply."""
        said = len(self.said) + sum(not isinstance(reply, list) for reply in replies)
        await self.speak(clip, words, *replies)
        await self.until(lambda: len(self.said) >= said)
        self.script.clear()
        await self.send(1.0)

    async def prompt(self, *replies):
        """The model runs though the caller has not finished a turn."""
        self.expect(replies)
        await self.respond()

    async def keep_saying(self, reply):
        """The agent begins a reply, which does not end until `play_on`."""
        self.speaker.clear()
        await self.prompt(reply)
        await self.until(lambda: self.playing)

    async def unnoticed_yes(self):
        """A yes that the framework does not take for a barge-in."""
        turns = len(self.call.turns)
        await self.send(CALM, 2.0)
        await self.until(lambda: len(self.call.turns) > turns)
        self.call.transcript("Yes.")

    async def talk_over(self, reply):
        """The agent speaks, and no silence comes down the line meanwhile."""
        said = len(self.said)
        await self.prompt(reply)
        while len(self.said) == said:
            await asyncio.sleep(POLL_SECONDS)

    async def until(self, condition):
        """The line stays open meanwhile, and carries silence, never faster than a real line would."""
        deadline, polls = time.monotonic() + 30, itertools.count()
        while not condition():
            assert time.monotonic() < deadline, f"it never happened: {self.results=} {self.said=}"
            if next(polls) % 10 == 0:
                await self.send(10 * POLL_SECONDS)
            await asyncio.sleep(POLL_SECONDS)


def run(test):
    """Makes an async test a plain one."""

    @functools.wraps(test)
    def plain(*arguments, **fixtures):
        asyncio.run(asyncio.wait_for(test(*arguments, **fixtures), 120))

    return plain
