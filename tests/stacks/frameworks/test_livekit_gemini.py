"""LiveKit's own Gemini Live plugin, against a scripted server on loopback."""

import base64
import json
import ssl
import uuid
from contextlib import asynccontextmanager

import trustme
from google.genai import types
from livekit.plugins.google.realtime import RealtimeModel
from livekit_rig import LiveKitRig
from rig import ASK, TRANSFER, run
from support import AFRAID, CALM
from websockets.asyncio.server import serve

SPEECH = {"inlineData": {"mimeType": "audio/pcm;rate=24000", "data": base64.b64encode(bytes(9600)).decode()}}


class GeminiRig(LiveKitRig):
    socket = None

    @asynccontextmanager
    async def connected(self):
        """Google's client insists on TLS."""
        authority, ours, theirs = (
            trustme.CA(),
            *map(ssl.SSLContext, (ssl.PROTOCOL_TLS_SERVER, ssl.PROTOCOL_TLS_CLIENT)),
        )
        authority.issue_cert("127.0.0.1").configure_cert(ours)
        authority.configure_trust(theirs)
        async with serve(self.converse, "127.0.0.1", 0, ssl=ours) as server:
            options = types.HttpOptions(
                base_url=f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}",
                client_args={"verify": theirs},
                async_client_args={"ssl": theirs, "verify": theirs},
            )
            self.llm = RealtimeModel(api_key="none", vertexai=False, http_options=options)
            async with self:
                await self.until(lambda: self.socket)
                yield

    async def converse(self, socket):
        await socket.recv()
        await socket.send(json.dumps({"setupComplete": {}}))
        async for text in socket:
            self.socket = socket  # the plugin reconnects at first, so wait for a socket that it uses
            if "realtime_input" in (fields := json.loads(text)):
                continue
            message = types.LiveClientMessage.model_validate(fields)
            if message.tool_response:
                self.results += [
                    str(*each.response.values()) for each in message.tool_response.function_responses
                ]
                await self.respond()
            elif content := message.client_content:
                assert not content.turn_complete, "a note must not start a reply"
                self.notes += [(turn.role, turn.parts[0].text, len(self.said)) for turn in content.turns]

    async def emit(self, **content):
        await self.socket.send(json.dumps({"serverContent": content}))

    async def respond(self):
        if isinstance(reply := self.reply(), str):
            await self.emit(modelTurn={"parts": [SPEECH]}, outputTranscription={"text": reply})
            await self.emit(turnComplete=True)
        else:
            calls = [{"id": uuid.uuid4().hex, "name": name, "args": arguments} for name, arguments in reply]
            await self.socket.send(json.dumps({"toolCall": {"functionCalls": calls}}))

    async def start_speaking(self): ...

    async def stop_speaking(self, words):
        await self.emit(inputTranscription={"text": words})
        await self.respond()


@run
async def test_a_transfer_is_held_and_then_allowed_and_the_note_arrives_between_replies(caplog):
    rig = GeminiRig(realtime=True)
    async with rig.connected():
        await rig.turn(AFRAID, "Send it.", [TRANSFER], ASK)
        await rig.until(lambda: rig.notes)
        assert rig.ran == []
        await rig.turn(CALM, "Yes.", [TRANSFER], "Sent.")
    role, note, replies_before = rig.notes[0]
    assert (
        (role, replies_before) == ("user", 1) and note.startswith("<instructions>") and "frightened" in note
    )
    assert rig.ran == [TRANSFER] and [turn.text for turn in rig.call.turns] == ["Send it.", "Yes."]
    assert "did not take a note" not in caplog.text
