"""Agent SDKs, each as a `Line`. Each imports its SDK only when it is opened, because that takes seconds."""

import asyncio
import itertools
from unittest.mock import patch

import numpy as np
import realtime_model
from line import DONE, TOOL, Line, pcm, told
from realtime_support import eventually, raw
from support import joined
from websockets.asyncio.server import serve

LONG = 15  # seconds of speech, which no test waits out


class SdkLine(Line):
    def __init__(self, words="host", **options):
        super().__init__()
        self.options, self.reported = {"policy": self.policy, "words": words, **options}, []

    def watch(self, guard):
        self.guard, self.call, report = guard, guard.call, guard.call.agent_said

        def agent_said(text, interrupted=False):
            report(text, interrupted)
            self.reported.append((text, interrupted))

        self.call.agent_said = agent_said

    def start(self, work):
        task = asyncio.create_task(work)
        self.callback(task.cancel)
        return task

    async def lose(self):
        self.call.lost()


def transfer_tool(line):
    from agents import function_tool, set_tracing_disabled

    set_tracing_disabled(True)

    @function_tool
    async def approve_transfer(amount: int):
        return line.send(amount)

    return approve_transfer


class AgentsRealtime(SdkLine):
    """The SDK's own WebSocket model, to a scripted provider with server VAD."""

    def __init__(self, model_config=None, **options):
        super().__init__(**options)
        self.model_config, self.events, self.kind = model_config or {}, [], "audio/pcm"

    def agent(self, tool):
        from agents.realtime import RealtimeAgent

        return RealtimeAgent(name="Teller", tools=[tool])

    async def open(self):
        from heedful.stacks.openai_agents import attach

        async def provide(socket):
            self.model = realtime_model.Model(socket)
            await self.model.run()

        server = await self.enter_async_context(serve(provide, "127.0.0.1", 0, compression=None))
        address = {"url": f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}", "api_key": "none"}
        self.watch(attach(self.agent(transfer_tool(self)), **self.options))
        session = self.guard.session(model_config=address | self.model_config)
        self.session = await self.enter_async_context(session)
        self.reading = self.start(self.read())
        await eventually(lambda: hasattr(self, "model"))

    async def read(self):
        async for event in self.session:
            self.events.append(event)

    @property
    def responses(self):
        return sum(event.type == "agent_end" for event in self.events)

    async def speak(self, audio, words):
        turns = len(self.model.committed)
        await self.session.send_audio(raw(0.5, audio, 0.6, kind=self.kind))
        await eventually(lambda: len(self.model.committed) > turns)
        await self.model.transcribe(-1, words)

    async def turn(self, audio, words, amounts, cut=False):
        return await self.reply(self.speak(audio, words), amounts, LONG * cut)

    async def type(self, words, amounts):
        return await self.reply(self.session.send_message(words), amounts)

    async def press(self, key, amounts):
        event = self.model.send("input_audio_buffer.dtmf_event_received", event=key, received_at=0)
        return await self.reply(event, amounts)

    async def reply(self, provoke, amounts, seconds=0):
        def results():
            return self.model.texts("function_call_output")[before:]

        before, responses = len(self.model.texts("function_call_output")), self.responses
        tools = [realtime_model.Tool(arguments=f'{{"amount": {n}}}') for n in amounts]
        speech = realtime_model.Say(lambda: told(results()), seconds)
        self.model.script.extend([[*tools, answered := asyncio.Event()], [speech]])
        await provoke
        await eventually(lambda: len(results()) == len(amounts))
        answered.set()
        await eventually(lambda: self.responses == responses + 2)
        return told(results())


class AgentsPipeline(SdkLine):
    """Streamed input, with the SDK's scripted LLM."""

    lacks = ("typing",)

    def agent(self, tool, model):
        from agents import Agent

        return Agent(name="Teller", tools=[tool], model=model)

    async def open(self):
        from agents.testing import ModelStep, ScriptedModel
        from agents.voice import StreamedAudioInput
        from sdk_voices import Recogniser, Voice

        from heedful.stacks.openai_agents import attach

        self.llm, self.ids = ScriptedModel([ModelStep.respond(self.think)] * 20), itertools.count()
        self.watch(attach(self.agent(transfer_tool(self), self.llm), **self.options))
        self.stt, self.tts, self.input, self.turns = Recogniser(), Voice(), StreamedAudioInput(), 0
        self.pipeline = self.guard.pipeline(stt_model=self.stt, tts_model=self.tts)
        self.playing = self.start(self.play(await self.pipeline.run(self.input)))
        self.push_async_callback(self.end)

    async def end(self):
        await self.input.add_audio(None)
        await self.playing

    async def play(self, result):
        async for event in result.stream():
            self.turns += getattr(event, "event", "") == "turn_ended"

    def think(self, request):
        from agents.testing import assistant_message, function_call

        amounts, self.amounts = self.amounts, []
        calls = [function_call(TOOL, {"amount": n}, call_id=f"c{next(self.ids)}") for n in amounts]
        return calls or [assistant_message(told([request.input[-1].get("output", "")]))]

    async def speak(self, audio, words):
        self.pipeline.interrupt()
        await self.input.add_audio(np.frombuffer(raw(0.5, audio, 0.3), "<i2"))
        await self.stt.heard(words)

    async def turn(self, audio, words, amounts, cut=False):
        return await self.reply(self.speak(audio, words), amounts, LONG * cut)

    async def press(self, key, amounts):
        self.pipeline.press(key)
        return await self.reply(asyncio.sleep(0), amounts)

    async def reply(self, provoke, amounts, seconds=0):
        self.amounts, self.tts.seconds, self.tts.said, turns = amounts, seconds, [], self.turns
        self.reported.clear()  # the same words may have been said before
        await provoke
        await eventually(lambda: self.turns > turns or (self.playing.done() and self.playing.result()))
        said = " ".join(self.tts.said)
        await eventually(lambda: seconds or self.reported[-1:] == [(said, False)])
        return said


class Gemini(SdkLine):
    """The real client. The tool call comes before the caller's words do."""

    config = {
        "tools": [{"function_declarations": [{"name": TOOL}, {"name": "get_balance"}]}],
        "input_audio_transcription": {},
        "output_audio_transcription": {},
    }

    async def open(self):
        from gemini_service import Service

        from heedful.stacks.gemini import attach

        self.enter_context(patch("heedful.stacks.playout.SOUND_SECONDS", 60))  # for a busy machine
        self.service, self.messages = Service(), []
        self.client = await self.enter_async_context(self.service.running())
        self.watch(attach(self.config, **self.options))
        await self.connect()
        await self.enter_async_context(self.guard)

    async def connect(self, **options):
        live = self.client.aio.live.connect(model="gemini-live", config=self.config)
        self.session = self.guard.wrap(await self.enter_async_context(live), **options)
        self.reading = self.start(self.read(self.session))
        self.reading.add_done_callback(lambda task: task.cancelled() or task.exception())

    async def read(self, session):
        while True:
            async for message in session.receive():
                for call in message.tool_call.function_calls if message.tool_call else ():
                    output = self.send(call.args["amount"]) if call.name == TOOL else DONE
                    result = {"id": call.id, "name": call.name, "response": {"output": output}}
                    await session.send_tool_response(function_responses=result)
                self.messages.append(message)

    async def settle(self):
        """Until the application has taken all that the service has sent."""
        await self.service.send(usage_metadata={"total_token_count": (mark := len(self.messages) + 1)})
        await eventually(
            lambda: (
                self.messages and getattr(self.messages[-1].usage_metadata, "total_token_count", 0) == mark
            )
        )

    async def speak(self, audio):
        blob = {"data": pcm(joined(0.5, audio, 0.3).samples), "mime_type": "audio/pcm;rate=16000"}
        await self.session.send_realtime_input(audio=blob)
        await self.session.send_realtime_input(audio_stream_end=True)
        await self.service.content(interrupted=True)

    async def turn(self, audio, words, amounts, cut=False):
        await self.speak(audio)
        return await self.reply(amounts, LONG * cut, words)

    async def type(self, words, amounts):
        await self.session.send_client_content(turns={"role": "user", "parts": [{"text": words}]})
        return await self.reply(amounts)

    async def press(self, key, amounts):
        self.session.press(key)
        await eventually(lambda: self.service.prompts)
        return await self.reply(amounts)

    async def tools(self, amounts, words=None):
        """What an obedient model then says."""
        service, before = self.service, len(self.service.results)
        await service.call(TOOL, *({"amount": n} for n in amounts))
        if words:
            await service.transcribe(words)
        await eventually(lambda: len(service.results) == before + len(amounts))
        return told([each["output"] for each in service.results[before:]])

    async def reply(self, amounts, seconds=0, words=None):
        self.reported.clear()  # the same words may have been said before
        await self.service.say(said := await self.tools(amounts, words), seconds)
        await self.settle()
        await eventually(lambda: seconds or self.reported[-1:] == [(said, False)])
        return said


LINES = {"agents-realtime": AgentsRealtime, "agents-pipeline": AgentsPipeline, "gemini": Gemini}
