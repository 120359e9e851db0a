"""A Gemini Live service on loopback that says what a test tells it to, in the SDK's own types."""

import json
import ssl
from contextlib import asynccontextmanager, suppress
from functools import cache

import trustme
from google import genai
from google.genai import types
from websockets import ConnectionClosed
from websockets.asyncio.server import serve


@cache
def _tls():
    """The client insists on it."""
    authority = trustme.CA()
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.configure_trust(client)
    return server, client


class Service:
    def __init__(self):
        self.socket, self.received, self.calls = None, [], 0

    @asynccontextmanager
    async def running(self):
        """Gives a real client."""
        ours, theirs = _tls()
        async with serve(self._handle, "127.0.0.1", 0, ssl=ours, compression=None) as server:
            options = types.HttpOptions(
                base_url=f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}",
                client_args={"verify": theirs},
                async_client_args={"ssl": theirs},
            )
            yield genai.Client(api_key="none", vertexai=False, http_options=options)

    async def _handle(self, socket):
        self.socket = socket
        await socket.recv()
        await self.send(setup_complete={})
        with suppress(ConnectionClosed):
            async for text in socket:
                self.received.append(types.LiveClientMessage.model_validate_json(text))

    async def send(self, **fields):
        await self.socket.send(
            json.dumps(
                types.LiveServerMessage(**fields).model_dump(mode="json", by_alias=True, exclude_none=True)
            )
        )

    async def content(self, **fields):
        await self.send(server_content=fields)

    async def sound(self, seconds=0):
        blob = {"mime_type": "audio/pcm;rate=24000", "data": bytes(2 + round(seconds * 24_000) * 2)}
        await self.content(model_turn={"parts": [{"inline_data": blob}]})

    async def say(self, text, seconds=0, end=True):
        await self.content(output_transcription={"text": text[:7]})
        await self.sound(seconds)
        await self.content(output_transcription={"text": text[7:]})
        if end:
            await self.content(turn_complete=True)

    async def transcribe(self, words, finished=True):
        await self.content(input_transcription={"text": f" {words[:2]}"})
        await self.content(input_transcription={"text": words[2:], "finished": finished})

    async def call(self, name, *arguments):
        """Returns the ids."""
        first, self.calls = self.calls, self.calls + len(arguments)
        calls = [{"id": f"c{n}", "name": name, "args": each} for n, each in enumerate(arguments, first)]
        await self.send(tool_call={"function_calls": calls})
        return [each["id"] for each in calls]

    @property
    def results(self):
        replies = [each.tool_response for each in self.received if each.tool_response]
        return [each.response for reply in replies for each in reply.function_responses]

    @property
    def prompts(self):
        return [each.realtime_input.text for each in self.received if getattr(each.realtime_input, "text", 0)]

    @property
    def notes(self):
        contents = [each.client_content for each in self.received if each.client_content]
        return [each.turns[0].parts[0].text for each in contents if not each.turn_complete]
