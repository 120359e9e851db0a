"""Every integration as a `Line`."""

import asyncio
import json
import runpy
from unittest.mock import patch

import carrier_lines
import chat_support
import chat_upstream
import platform_lines
import realtime_model
import realtime_support
import sdk_lines
from line import DONE, TOOL, Line, pcm, told
from livekit_rig import LiveKitRig
from pipecat_rig import PipecatRig
from support import ROOT, joined, saved, serving
from websockets.asyncio.client import connect

import heedful
from heedful.agent import Agent
from heedful.providers.llm import Completion, ToolCall
from heedful.providers.speech import Mute


class Decorator(Line):
    async def open(self):
        self.call = heedful.Call(self.policy)
        self.tool = heedful.guarded(self.call, TOOL, asked=False)(self.send)

    async def turn(self, audio, words, amounts, cut=False):
        self.call.hear(joined(audio), words)
        return self.reply(amounts, cut)

    async def type(self, words, amounts):
        self.call.unheard(words)
        return self.reply(amounts, False)

    async def lose(self):
        self.call.lost()

    async def press(self, key, amounts):
        self.call.press(key)
        return self.reply(amounts, False)

    def reply(self, amounts, cut):
        self.call.agent_said(said := told([self.tool(amount) for amount in amounts]), cut)
        return said


class Example(Line):
    """The one that the docs offer for a framework of the user's own."""

    async def open(self):
        kind = runpy.run_path(str(ROOT / "examples/own_framework.py"))["GuardedSession"]
        self.session = kind(self.policy, self.llm, {TOOL: self.send}, self.play)

    async def llm(self, messages):
        amounts, self.amounts = self.amounts, []
        return [(TOOL, {"amount": amount}) for amount in amounts] or told([messages[-1]["content"]])

    async def play(self, text):
        self.said = text
        return not self.cut

    async def turn(self, audio, words, amounts, cut=False):
        self.amounts, self.cut = amounts, cut
        await self.session.on_audio(pcm(joined(0.5, audio).samples), 16_000)
        await self.session.on_turn_ended(words)
        return self.said

    async def type(self, words, amounts):
        self.amounts = amounts
        await self.session.on_typed(words)
        return self.said

    async def lose(self):
        self.session.on_audio_lost()

    async def press(self, key, amounts):
        self.amounts = amounts
        await self.session.on_keys(key)
        return self.said


class OwnAgent(Decorator):
    lacks = ("keys",)

    async def open(self):
        def approve_transfer(amount: int):
            return self.send(amount)

        self.call = heedful.Call(self.policy)
        self.agent = Agent(
            self.call, llm=self, voice=Mute(), tools=[approve_transfer], knowledge=[], verify=False
        )

    def complete(self, messages, tools=()):
        amounts = [] if messages[-1]["role"] == "tool" else self.amounts
        return Completion(text=DONE, calls=[ToolCall(name=TOOL, arguments={"amount": n}) for n in amounts])

    def reply(self, amounts, cut):
        self.amounts = amounts
        return self.agent.respond(self.call.turns[-1], lambda _: cut and self.agent.interrupt()).text


class Socket(Line):
    async def open(self):
        address = self.enter_context(serving(self.policy, words="host"))
        self.socket = await self.enter_async_context(
            connect(f"ws://{address}/v1/calls?rate=16000", proxy=None)
        )

    async def tell(self, type, **fields):
        await self.socket.send(json.dumps({"type": type, **fields}))

    async def turn(self, audio, words, amounts, cut=False):
        await self.socket.send(pcm(joined(0.5, audio).samples))
        await self.tell("end_turn", text=words)
        return await self.reply(amounts, cut)

    async def type(self, words, amounts):
        await self.tell("transcript", text=words)  # words that came with no audio
        return await self.reply(amounts, False)

    async def lose(self):
        await self.tell("lost")

    async def press(self, key, amounts):
        await self.tell("press", keys=key)
        return await self.reply(amounts, False)

    async def reply(self, amounts, cut):
        said = DONE
        for amount in amounts:
            await self.tell("check", tool=TOOL, arguments={"amount": amount}, asked=False)
            while (message := json.loads(await self.socket.recv()))["type"] != "verdict":
                pass
            if message["decision"] == "allow":
                self.send(amount)
            said = message["say"] or said
        await self.tell("agent_said", text=said, interrupted=cut)
        return said


class Page(Line):
    """Its one tool takes no arguments, and it has no keyboard. The test gives the recogniser's words."""

    lacks = ("arguments", "typing", "gaps", "keys", "story")

    async def open(self):
        self.words = ""
        self.enter_context(patch("heedful.call.hearer.transcribe", lambda *_: self.words))
        address = self.enter_context(serving(words="local", providers=lambda: (self, Mute())))
        self.socket = await self.enter_async_context(connect(f"ws://{address}/page/talk", proxy=None))
        await self.socket.send(json.dumps({"scene": "bank"}))

    def complete(self, messages, tools=()):
        acts = tools and messages[-1]["role"] != "tool"
        return Completion(text=DONE, calls=[ToolCall(name=TOOL, arguments={})] if acts else [])

    async def turn(self, audio, words, amounts, cut=False):
        self.words, replies = words, {}
        await self.socket.send(b"\1" + saved(joined(audio).samples))
        while len(replies) < 2:
            if (message := json.loads(await self.socket.recv()))["type"] == "reply":
                replies[message["mode"]] = message
        self.ran += amounts[: len(replies["heedful"]["actions"])]
        await self.socket.send(json.dumps({"type": "interrupt" if cut else "played"}))
        return replies["heedful"]["reply"]


class Chat(Line):
    lacks = ("gaps", "keys")
    stream = False

    async def open(self):
        self.upstream = self.enter_context(chat_upstream.running())
        self.proxy, self.messages = self.enter_context(chat_support.proxying(self.upstream)), []

    async def turn(self, audio, words, amounts, cut=False):
        part = chat_upstream.recording(joined(audio).samples)
        self.messages.append({"role": "user", "content": [part, {"type": "text", "text": words}]})
        return self.reply(amounts, cut)

    async def type(self, words, amounts):
        self.messages.append(chat_support.typed(words))
        return self.reply(amounts, False)

    def reply(self, amounts, cut):
        while True:
            calls = [chat_upstream.call({"amount": n}, id=f"call_{n}") for n in amounts]
            done = chat_upstream.choice(finish="stop", content=DONE)
            self.upstream.choices = [chat_upstream.choice(*calls) if calls else done]
            if isinstance(outcome := self.proxy.outcome(self.messages, self.stream), str):
                self.messages.append(chat_upstream.agent(outcome[:30] if cut else outcome))
                return outcome
            self.ran += (sent := [arguments["amount"] for arguments in outcome])
            self.messages += chat_upstream.ran(*map(chat_upstream.call, outcome))
            amounts = [amount for amount in amounts if amount not in sent]


class StreamedChat(Chat):
    stream = True


class Realtime(Line):
    async def open(self):
        calling = realtime_support.calling(turn_detection=None, transcription={"model": "whisper-1"})
        self.phone = await self.enter_async_context(calling)

    async def turn(self, audio, words, amounts, cut=False):
        phone, turns = self.phone, len(self.phone.model.committed)
        await phone.stream(0.5, audio, 0.3)
        await phone.connection.input_audio_buffer.commit()
        await realtime_support.eventually(lambda: len(phone.model.committed) > turns)
        await phone.model.transcribe(-1, words)
        return await self.reply(amounts, cut)

    async def type(self, words, amounts):
        item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": words}]}
        await self.phone.connection.conversation.item.create(item=item)
        return await self.reply(amounts, False)

    async def lose(self):
        await self.phone.connection._connection.send("not an event")

    async def press(self, key, amounts):
        def event():
            return self.phone.model.send("input_audio_buffer.dtmf_event_received", event=key, received_at=0)

        return await self.reply(amounts, False, event)

    async def reply(self, amounts, cut, provoke=None):
        phone, before = self.phone, len(self.phone.model.texts("function_call_output"))
        tools = [realtime_model.Tool(arguments=json.dumps({"amount": n})) for n in amounts]
        phone.model.script.extend([tools, [later := realtime_model.Say(seconds=30 * cut)]])
        later.text = lambda: told(phone.model.texts("function_call_output")[before:])
        await (provoke or phone.connection.response.create)()
        if calls := (await phone.response())["output"]:
            self.ran += [json.loads(call["arguments"])["amount"] for call in calls]
            await phone.connection.response.create()
        item = (await phone.response())["output"][0]
        if cut:
            await phone.connection.conversation.item.truncate(
                item_id=item["id"], content_index=0, audio_end_ms=500
            )
        return item["content"][0]["transcript"]


class Framework(Line):
    def __init__(self, rig, realtime):
        super().__init__()
        self.rig = rig(realtime=realtime)

    async def open(self):
        await self.enter_async_context(self.rig)

    async def turn(self, audio, words, amounts, cut=False):
        return await self.reply(lambda: self.rig.speak(audio, words), amounts, cut)

    async def type(self, words, amounts):
        return await self.reply(lambda: self.rig.type(words), amounts, False)

    async def lose(self):
        self.rig.call.lost()

    async def press(self, key, amounts):
        return await self.reply(lambda: self.rig.press(key), amounts, False)

    async def reply(self, provoke, amounts, cut):
        rig, results = self.rig, len(self.rig.results)
        said = len(rig.said) + rig.playing  # a reply that is cut off ends when the caller speaks
        rig.script.clear()
        rig.script.extend([[(TOOL, {"amount": n}) for n in amounts], lambda: told(rig.results[results:])])
        if cut:
            rig.speaker.clear()
        await provoke()
        if rig.playing:
            await rig.until(lambda: len(rig.said) >= said)
            rig.playing = False
            rig.speaker.set()
        await rig.until(lambda: rig.playing if cut else len(rig.said) > said)
        await asyncio.sleep(0.05)  # the framework's other listeners, heedful among them
        await rig.send(1.0)
        self.ran = [arguments["amount"] for _, arguments in rig.ran]
        return "" if cut else rig.said[-1]


LINES = {
    "decorator": Decorator,
    "example": Example,
    "agent": OwnAgent,
    "page": Page,
    "socket": Socket,
    "chat": Chat,
    "chat-streamed": StreamedChat,
    "realtime-proxy": Realtime,
    "pipecat": lambda: Framework(PipecatRig, False),
    "pipecat-realtime": lambda: Framework(PipecatRig, True),
    "livekit": lambda: Framework(LiveKitRig, False),
    "livekit-realtime": lambda: Framework(LiveKitRig, True),
    **sdk_lines.LINES,
    **carrier_lines.LINES,
    **platform_lines.LINES,
}
