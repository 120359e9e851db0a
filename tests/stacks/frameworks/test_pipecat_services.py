"""Pipecat's services that take no appended messages, each against a scripted server on loopback."""

import base64
import json
import uuid
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from pipecat.frames import frames
from pipecat.services.nvidia.omni.llm import NvidiaOmniLLMService
from pipecat.services.openai.live import llm as live
from pipecat.services.openai.responses.llm import OpenAIResponsesLLMSettings
from pipecat.services.ultravox.llm import JoinUrlInputParams, UltravoxRealtimeLLMService
from pipecat_rig import SPEECH, PipecatRig
from rig import ASK, TRANSFER, run
from support import AFRAID, CALM

from heedful import PolicyError
from heedful.call import runner


class ServiceRig(PipecatRig):
    """`notes` are the messages that start no reply, and `prompts` are those that do."""

    def __init__(self):
        super().__init__(realtime=True, rate=24_000)
        self.prompts, self.ready = [], False

    @asynccontextmanager
    async def connected(self):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self.handle)
        async with Server(app, host="127.0.0.1") as server:
            self.llm = self.service(f"127.0.0.1:{server.port}")
            async with self:
                await self.until(lambda: self.ready)
                yield

    async def handle(self, request):
        self.socket = web.WebSocketResponse()
        await self.socket.prepare(request)
        async for message in self.socket:
            await self.receive(json.loads(message.data) if isinstance(message.data, str) else None)
        return self.socket

    async def emit(self, type, **fields):
        await self.socket.send_json({"type": type, **fields})

    async def prompted(self, text):
        self.prompts.append(text)
        await self.respond()

    async def start_speaking(self): ...


class OpenAILive(ServiceRig):
    interruptions = False  # as the service recommends

    def service(self, address):
        backend = live.ResponsesDelegation(OpenAIResponsesLLMSettings(model="backend"))
        return live.OpenAILiveLLMService(api_key="none", base_url=f"ws://{address}", delegation=backend)

    async def receive(self, event):
        match event["type"]:
            case "session.start":
                await self.emit("session.started", session={})
            case "session.input_audio.append":
                self.ready = True
            case "session.instructions.append":
                self.notes.append(event["content"])
            case "session.commentary.append":
                await self.prompted(event["content"])
            case "response.item.create":
                self.results.append(json.loads(event["item"]["output"]))
                await self.respond()

    async def respond(self):
        if isinstance(reply := self.reply(), str):
            await self.emit("session.output_transcript.delta", delta=reply)
            await self.emit("session.output_audio.delta", delta=base64.b64encode(SPEECH).decode())
            return
        for name, arguments in reply:
            call = {"call_id": uuid.uuid4().hex, "name": name, "arguments": json.dumps(arguments)}
            item = {"type": "function_call", "status": "completed", **call}
            await self.emit("response.event", event={"type": "response.output_item.done", "item": item})

    async def stop_speaking(self, words):
        await self.emit("session.input_transcript.delta", delta=words)
        await self.respond()


class Ultravox(ServiceRig):
    def service(self, address):
        return UltravoxRealtimeLLMService(params=JoinUrlInputParams(join_url=f"ws://{address}"))

    async def receive(self, event):
        match event and event["type"]:
            case None:
                self.ready = True
            case "user_text_message":  # echoed, to show that it is not then taken for the caller's words
                await self.emit("transcript", role="user", medium="text", text=event["text"], final=True)
                if event["urgency"] == "later":
                    self.notes.append(event["text"])
                else:
                    await self.prompted(event["text"])
            case "client_tool_result":
                self.results.append(json.loads(event["result"]))
                await self.respond()

    async def respond(self):
        if isinstance(reply := self.reply(), str):
            await self.socket.send_bytes(SPEECH)
            await self.emit("transcript", role="agent", medium="voice", delta=reply)
            await self.emit("state", state="listening")
            return
        for name, arguments in reply:
            await self.emit(
                "client_tool_invocation", toolName=name, invocationId=uuid.uuid4().hex, parameters=arguments
            )

    async def stop_speaking(self, words):
        await self.emit("transcript", role="user", medium="voice", text=words, final=True)
        await self.respond()


class NvidiaOmni(ServiceRig):
    words = ""

    def service(self, address):
        self.ready = True
        return NvidiaOmniLLMService(base_url=f"http://{address}", context=self.context)

    async def handle(self, request):
        messages = (await request.json())["messages"]
        texts = [(m["role"], m["content"]) for m in messages if isinstance(m.get("content"), str)]
        self.results = [json.loads(text) for role, text in texts if role == "tool" and text.startswith('"')]
        self.notes = [text for _, text in texts if "Voice note" in text]
        self.prompts = [text for _, text in texts if text.startswith(("Say exactly", "The caller has"))]
        words, self.words, reply = self.words, "", self.reply()
        deltas = [{"content": f"<transcript>{words}</transcript>"}] if words else []
        if isinstance(reply, str):
            deltas.append({"content": f"<response>{reply}</response>" if words else reply})
        else:
            for name, arguments in reply:
                function = {"name": name, "arguments": json.dumps(arguments)}
                deltas.append({"tool_calls": [{"index": 0, "id": uuid.uuid4().hex, "function": function}]})
        chunks = [json.dumps({"choices": [{"index": 0, "delta": delta}]}) for delta in deltas]
        body = "".join(f"data: {chunk}\n\n" for chunk in [*chunks, "[DONE]"])
        return web.Response(text=body, content_type="text/event-stream")

    async def start_speaking(self):
        await self.llm.queue_frame(frames.UserStartedSpeakingFrame())

    async def stop_speaking(self, words):
        self.words = words
        await self.llm.queue_frame(frames.UserStoppedSpeakingFrame())


@pytest.fixture(params=[OpenAILive, Ultravox, NvidiaOmni])
def kind(request, monkeypatch):
    monkeypatch.setattr(live, "TURN_GAP_SECS", 0.05)
    return request.param


@run
async def test_a_transfer_is_held_and_then_allowed_and_the_note_arrives(kind, caplog):
    rig = kind()
    async with rig.connected():
        await rig.turn(AFRAID, "Send it.", [TRANSFER], ASK)
        assert rig.ran == []
        await rig.turn(CALM, "Yes.", [TRANSFER], "Sent.")
    assert rig.ran == [TRANSFER] and "frightened" in rig.notes[0] and rig.prompts == []
    assert [turn.text for turn in rig.call.turns] == ["Send it.", "Yes."]
    assert "not known to take" not in caplog.text


@run
async def test_after_a_silence_the_model_itself_is_told_to_ask_again(kind, monkeypatch):
    monkeypatch.setattr(runner, "SILENCE_SECONDS", 0.2)
    rig = kind()
    async with rig.connected():
        await rig.speak(AFRAID, "Send it.", [TRANSFER], ASK, "Yes or no?")
        await rig.until(lambda: len(rig.said) > 1)
    assert "Please say yes or no" in rig.prompts[0] and rig.said[1] == "Yes or no?"


@run
async def test_a_key_has_the_model_go_on(kind):
    rig = kind()
    async with rig.connected():
        await rig.turn(AFRAID, "Send it.", [TRANSFER], ASK)
        rig.expect([[TRANSFER], "Sent."])
        await rig.press("1")
        await rig.until(lambda: rig.ran)


@run
async def test_a_backend_whose_tools_cannot_be_held_is_refused():
    rig = PipecatRig(realtime=True)
    rig.llm = live.OpenAILiveLLMService(
        api_key="none", base_url="ws://127.0.0.1:1", delegation=live.ClientDelegation(backend="bank")
    )
    with pytest.raises(PolicyError, match="cannot hold the tools of a ClientDelegation"):
        await rig.__aenter__()
