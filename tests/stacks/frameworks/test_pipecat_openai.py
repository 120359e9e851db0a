"""Pipecat's own OpenAI Realtime service, against a scripted server on loopback."""

import base64
import json
import uuid

from pipecat.services.openai.realtime.llm import OpenAIRealtimeLLMService
from pipecat_rig import SPEECH, PipecatRig
from rig import ASK, TRANSFER, run
from support import AFRAID, CALM
from websockets.asyncio.server import serve


class OpenAIRig(PipecatRig):
    async def converse(self, socket):
        self.socket = socket
        await self.emit("session.created", session={})
        async for message in socket:
            event = json.loads(message)
            item = event.get("item", {})
            if event["type"] == "session.update":
                await self.emit("session.updated", session={})
            elif event["type"] == "response.create":
                await self.respond()
            elif item.get("type") == "function_call_output":
                self.results.append(json.loads(item["output"]))
            elif item.get("role") == "system":
                self.notes.append(item["content"][0]["text"])

    async def emit(self, kind, **fields):
        place = {"item_id": "item", "response_id": "response", "output_index": 0, "content_index": 0}
        await self.socket.send(json.dumps({"type": kind, "event_id": "event", **place, **fields}))

    async def respond(self):
        reply = self.reply()
        if isinstance(reply, str):
            await self.emit("conversation.item.added", item={"type": "message", "role": "assistant"})
            await self.emit("response.output_audio_transcript.delta", delta=reply)
            await self.emit("response.output_audio.delta", delta=base64.b64encode(SPEECH).decode())
        for name, arguments in reply if isinstance(reply, list) else []:
            call = {"call_id": uuid.uuid4().hex, "name": name, "arguments": json.dumps(arguments)}
            await self.emit("conversation.item.added", item={"type": "function_call", **call})
            await self.emit("response.function_call_arguments.done", **call)
        await self.emit("response.done", response={"status": "completed"})

    async def start_speaking(self):
        await self.emit("input_audio_buffer.speech_started", audio_start_ms=0)

    async def stop_speaking(self, words):
        await self.emit("input_audio_buffer.speech_stopped", audio_end_ms=0)
        await self.respond()
        await self.emit("conversation.item.input_audio_transcription.completed", transcript=words)


@run
async def test_a_transfer_is_held_and_then_allowed_and_the_note_is_a_system_item():
    rig = OpenAIRig(realtime=True, rate=24_000)
    async with serve(rig.converse, "127.0.0.1", 0) as server:
        url = f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        rig.llm = OpenAIRealtimeLLMService(api_key="none", base_url=url)
        rig.script.append("Hello.")
        async with rig:
            await rig.until(lambda: rig.said)
            await rig.turn(AFRAID, "Send it.", [TRANSFER], ASK)
            assert rig.ran == []
            await rig.turn(CALM, "Yes.", [TRANSFER], "Sent.")
    assert rig.ran == [TRANSFER]
    assert len(rig.notes) == 1 and "frightened" in rig.notes[0]
    assert [turn.text for turn in rig.call.turns] == ["Send it.", "Yes."]
