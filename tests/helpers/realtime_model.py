"""An upstream that follows OpenAI's published Realtime protocol, with a script for a model.

Every event, in and out, is validated with the SDK's types.
"""

import asyncio
import base64
import itertools
import json
import re
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

from openai.types.realtime import RealtimeClientEvent, RealtimeServerEvent
from pydantic import TypeAdapter
from websockets import ConnectionClosed

CLIENT_EVENT, SERVER_EVENT = TypeAdapter(RealtimeClientEvent), TypeAdapter(RealtimeServerEvent)
PCM = {"type": "audio/pcm", "rate": 24000}
_numbers = itertools.count()


def new_id(kind):
    return f"{kind}_{next(_numbers):05}"


@dataclass
class Tool:
    name: str = "approve_transfer"
    arguments: str = '{"amount": 8400}'


@dataclass
class Say:
    text: str | None = None  # by default, what the last tool result asks for
    seconds: float = 0


class Model:
    """One connection. `script` holds responses: lists of `Tool`, `Say`, and events to wait for."""

    def __init__(self, socket):
        self.socket, self.script = socket, deque()
        self.received, self.items, self.contexts, self.errors = [], [], [], []
        self.audio, self.committed = b"", []
        self.input = {"format": PCM, "turn_detection": {"type": "server_vad", "create_response": True}}
        self.session = {"type": "realtime", "id": new_id("sess"), "audio": {"input": self.input}}
        self.active, self.cancelled, self.speaking, self.tasks = None, False, None, []

    async def run(self):
        await self.send("session.created", session=self.session)
        with suppress(ConnectionClosed):
            async for text in self.socket:
                self.received.append(event := json.loads(text))
                CLIENT_EVENT.validate_python(event)
                await getattr(self, event["type"].replace(".", "_"))(event)

    async def send(self, kind, **fields):
        SERVER_EVENT.validate_python(event := {"type": kind, "event_id": new_id("event"), **fields})
        with suppress(ConnectionClosed):
            await self.socket.send(json.dumps(event))

    async def error(self, cause, code):
        self.errors.append(code)
        details = {"type": "invalid_request_error", "code": code, "message": code}
        await self.send("error", error={**details, "event_id": cause.get("event_id")})

    def texts(self, kind):
        """The outputs of tools, or the text of system messages, in the conversation so far."""
        found = [item for item in self.items if kind in (item["type"], item.get("role"))]
        return [item.get("output") or item["content"][0]["text"] for item in found]

    # The session and the conversation

    async def session_update(self, event):
        settings = dict(event["session"])
        if settings.get("model") == "unknown":
            return await self.error(event, "invalid_value")
        self.input |= settings.pop("audio", {}).get("input", {})
        self.session |= settings
        return await self.send("session.updated", session=self.session)

    async def add(self, item, finished=True):
        previous = self.items[-1]["id"] if self.items else None
        self.items.append(item)
        for kind in ("created", "added", "done")[: 2 + finished]:
            await self.send(f"conversation.item.{kind}", item=item, previous_item_id=previous)
        return previous

    async def conversation_item_create(self, event):
        item = {"id": new_id("item"), **event["item"]}
        calls = [each.get("call_id") for each in self.items]
        if item["type"] == "function_call_output" and item["call_id"] not in calls:
            return await self.error(event, "invalid_tool_call_id")
        return await self.add(item)

    async def conversation_item_retrieve(self, event):
        item = next(item for item in self.items if item["id"] == event["item_id"])
        await self.send("conversation.item.retrieved", item=item)

    async def conversation_item_truncate(self, event):
        fields = {name: event[name] for name in ("item_id", "content_index", "audio_end_ms")}
        await self.send("conversation.item.truncated", **fields)

    # Audio. To this VAD, anything but digital silence is speech.

    async def input_audio_buffer_append(self, event):
        self.audio += (chunk := base64.b64decode(event["audio"]))
        if not (vad := self.input["turn_detection"]):
            return
        quiet = {"audio/pcm": b"\0" * 24_000, "audio/pcmu": b"\xff" * 4000, "audio/pcma": b"\xd5" * 4000}[
            self.input["format"]["type"]
        ]
        if not self.speaking and chunk.strip(quiet[:1]):
            self.speaking, self.cancelled = new_id("item"), True
            await self.send("input_audio_buffer.speech_started", item_id=self.speaking, audio_start_ms=0)
        if self.speaking and self.audio.endswith(quiet):
            await self.send("input_audio_buffer.speech_stopped", item_id=self.speaking, audio_end_ms=0)
            await self.input_audio_buffer_commit(event)
            if vad.get("create_response", True):
                await self.response_create({})

    async def input_audio_buffer_commit(self, event):
        id, self.speaking = self.speaking or new_id("item"), None
        self.committed.append(id)
        previous = self.items[-1]["id"] if self.items else None
        await self.send("input_audio_buffer.committed", item_id=id, previous_item_id=previous)
        await self.add({"id": id, "type": "message", "role": "user", "content": [{"type": "input_audio"}]})

    async def input_audio_buffer_clear(self, event):
        await self.send("input_audio_buffer.cleared")

    async def transcribe(self, turn, words):
        kind = "conversation.item.input_audio_transcription."
        about = {"item_id": self.committed[turn], "content_index": 0}
        if words is None:
            await self.send(kind + "failed", **about, error={"code": "audio_unintelligible"})
        else:
            usage = {"type": "duration", "seconds": 1}
            await self.send(kind + "completed", **about, transcript=words, usage=usage)

    # Responses

    async def response_create(self, event):
        aside = event.get("response", {}).get("conversation") == "none"
        if self.active and not aside:
            return await self.error(event, "conversation_already_has_active_response")
        response = {"id": new_id("resp"), "conversation_id": None if aside else "conv_1", "output": []}
        response["audio"] = event.get("response", {}).get("audio")
        self.active, self.cancelled = self.active if aside else response, False
        self.contexts.append(list(self.items))
        await self.send("response.created", response={**response, "status": "in_progress"})
        steps = self.script.popleft() if self.script else [Say()]
        return self.tasks.append(asyncio.create_task(self.respond(response, steps)))

    async def response_cancel(self, event):
        self.cancelled = True
        if not self.active:
            await self.error(event, "response_cancel_not_active")

    async def respond(self, response, steps):
        for step in steps:
            if isinstance(step, asyncio.Event):
                await step.wait()
            else:
                await (self.call if isinstance(step, Tool) else self.say)(response, step)
        if self.active is response:
            self.active = None
        await self.send(
            "response.done", response={**response, "status": "cancelled" if self.cancelled else "completed"}
        )

    async def call(self, response, tool):
        item = {"type": "function_call", "name": tool.name, "call_id": new_id("call"), "arguments": ""}
        about, finish = await self.begin(response, item)
        about["call_id"] = item["call_id"]
        for piece in (tool.arguments[:4], tool.arguments[4:]):
            await self.send("response.function_call_arguments.delta", **about, delta=piece)
        await self.send(
            "response.function_call_arguments.done", **about, name=tool.name, arguments=tool.arguments
        )
        await finish(arguments=tool.arguments)

    async def say(self, response, speech):
        told = re.findall(
            r'Say exactly this to the caller: "(.*?)"',
            " ".join(self.texts("function_call_output") + self.texts("system")),
        )
        text = speech.text or (told[-1].replace("(amount 8400)", "of $8,400") if told else "All right.")
        text = text() if callable(text) else text
        about, finish = await self.begin(response, {"type": "message", "role": "assistant", "content": []})
        audio = base64.b64encode(bytes(round(speech.seconds * 48_000))).decode()
        await self.send("response.output_audio.delta", **about, content_index=0, delta=audio)
        await finish(content=[{"type": "output_audio", "transcript": text}])

    async def begin(self, response, item):
        item |= {"id": new_id("item"), "status": "in_progress"}
        place = {"response_id": response["id"], "output_index": len(response["output"])}
        response["output"].append(item)
        await self.send("response.output_item.added", **place, item=item)
        if kept := response["conversation_id"]:
            previous = await self.add(item, finished=False)

        async def finish(**fields):
            item.update(fields, status="completed")
            if kept:
                await self.send("conversation.item.done", item=item, previous_item_id=previous)
            await self.send("response.output_item.done", **place, item=item)

        return {**place, "item_id": item["id"]}, finish
