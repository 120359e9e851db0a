"""The real openai client, through the real server, to a scripted upstream."""

import asyncio
import base64
import json
from contextlib import asynccontextmanager
from functools import cache

import httpx
from openai import AsyncOpenAI
from realtime_model import SERVER_EVENT, Model, Tool
from support import AFRAID, joined, saved, serving
from websockets.asyncio.server import serve

from heedful import Policy

TOOL, QUESTION = "approve_transfer", "Shall I go ahead?"
_CODECS = {
    "audio/pcm": ("s16le", "pcm_s16le", 24_000),
    "audio/pcmu": ("mulaw", "pcm_mulaw", 8000),
    "audio/pcma": ("alaw", "pcm_alaw", 8000),
}


def banking(**changes):
    """Patient unless told otherwise, so that a busy machine holds no calm caller."""
    return Policy.load("banking").model_copy(update={"hearing_seconds": 60} | changes)


def raw(*parts, kind="audio/pcm"):
    return saved(joined(*parts).samples, *_CODECS[kind])


def encoded(audio):
    return base64.b64encode(audio).decode()


async def eventually(condition):
    async with asyncio.timeout(20):
        while not (result := condition()):
            await asyncio.sleep(0.005)
    return result


class Phone:
    """The client's end of one call, with the model at the other."""

    def __init__(self, connection, model):
        self.connection, self.model, self.events = connection, model, []

    async def until(self, kind):
        """The events up to the next one of this kind."""
        start = len(self.events)
        async with asyncio.timeout(20):
            while len(self.events) == start or self.events[-1]["type"] != kind:
                self.events.append(event := json.loads(await self.connection.recv_bytes()))
                SERVER_EVENT.validate_python(event)
        return self.events[start:]

    async def configure(self, **audio_input):
        await self.connection.session.update(session={"type": "realtime", "audio": {"input": audio_input}})
        return (await self.until("session.updated"))[-1]["session"]

    async def stream(self, *parts, size=4800):
        audio = raw(*parts, kind=self.model.input["format"]["type"])
        for start in range(0, len(audio), size):
            await self.connection.input_audio_buffer.append(audio=encoded(audio[start : start + size]))
        return audio

    async def response(self):
        return (await self.until("response.done"))[-1]["response"]

    async def turn(self, clip, *reply, size=4800):
        """The caller speaks, and the model replies. Returns the calls that reach the client."""
        self.model.script.append(reply)
        await self.stream(clip, 0.7, size=size)
        if not self.model.input["turn_detection"]:
            await self.connection.input_audio_buffer.commit()
            await self.connection.response.create()
        return await self.calls()

    async def calls(self):
        return [item["name"] for item in (await self.response())["output"] if item["type"] == "function_call"]

    async def spoken(self):
        return (await self.response())["output"][0]["content"][0]["transcript"]

    def saw(self, text):
        return text in json.dumps(self.events)


@cache
def _client():
    """Making one loads certificates, which takes longer than a turn."""
    return AsyncOpenAI(api_key="none")


class Proxy:
    def __init__(self, address, models):
        self.address, self._models = address, models

    def connect(self, key="sk-client", **options):
        client = _client().with_options(api_key=key, websocket_base_url=f"ws://{self.address}/v1")
        return client.realtime.connect(model="gpt-realtime-2.1", **options)

    @asynccontextmanager
    async def call(self, key="sk-client", **audio_input):
        async with self.connect(key) as connection:
            phone = Phone(connection, await self._models.get())
            await phone.until("session.created")
            if audio_input:
                await phone.configure(**audio_input)
            yield phone
            await asyncio.gather(*(task for task in phone.model.tasks if task.done()))

    def get(self, path):
        return httpx.get(f"http://{self.address}{path}", trust_env=False, verify=False, timeout=60)


@asynccontextmanager
async def proxying(policy=None, handshake=None, **settings):
    models = asyncio.Queue()

    async def answer(socket):
        models.put_nowait(model := Model(socket))
        await model.run()

    async with serve(answer, "127.0.0.1", 0, process_request=handshake, max_size=None) as upstream:
        url = f"http://127.0.0.1:{upstream.sockets[0].getsockname()[1]}/v1"
        with serving(policy or banking(), **{"upstream": url, **settings}) as address:
            yield Proxy(address, models)
            await eventually(lambda: not upstream.connections)  # stopping the server blocks this loop


@asynccontextmanager
async def calling(policy=None, settings=None, **audio_input):
    async with proxying(policy, **(settings or {})) as proxy, proxy.call(**audio_input) as phone:
        yield phone


async def questioned(phone):
    assert await phone.turn(AFRAID, Tool()) == []
    assert QUESTION in await phone.spoken()
