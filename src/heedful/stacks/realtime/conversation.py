"""What each event of the conversation means for the call, and what becomes of its tool calls."""

import asyncio
from collections.abc import Awaitable

from heedful.call import Call
from heedful.errors import DataError
from heedful.records import Verdict
from heedful.stacks import gate
from heedful.stacks.bridge import KEY_SECONDS
from heedful.stacks.realtime import events, hosted
from heedful.stacks.realtime.caller_input import CallerInput
from heedful.stacks.realtime.events import Json, Send, objects
from heedful.stacks.realtime.playback import Playback
from heedful.stacks.realtime.ports import Host
from heedful.stacks.realtime.responses import ResponseQueue
from heedful.stacks.realtime.session import Session
from heedful.stacks.realtime.tool_calls import ToolCall, ToolCallFilter
from heedful.stacks.realtime.transcripts import Transcripts


class Conversation:
    def __init__(
        self,
        call: Call,
        host: Host,
        session: Session,
        to_client: Send,
        to_upstream: Send,
        tasks: asyncio.TaskGroup,
    ) -> None:
        self._call, self._host, self._session, self._tasks = call, host, session, tasks
        self._to_client, self._to_upstream = to_client, to_upstream
        self._input = CallerInput(call, host, session, to_upstream)
        self._transcripts = Transcripts(call, session)
        self._playback = Playback(call, session)
        self._tool_calls = ToolCallFilter(lambda name: bool(call.policy.guards(name)) and not call.shadow)
        self._responses = ResponseQueue(to_upstream, self._before_response)
        self._detected: str | None = None  # the item that the upstream's VAD is about to commit
        self._logging: set[asyncio.Task[Verdict]] = set()
        tasks.create_task(self._input.run())
        tasks.create_task(self._responses.run())

    async def from_client(self, event: Json) -> None:
        # The Call is told first, so that no tool call can come of audio that it knows nothing about.
        send = self._to_upstream
        match event["type"]:
            case "input_audio_buffer.append":
                self._input.append(event.get("audio"))
            case "input_audio_buffer.commit":
                self._input.end_turn()
            case "input_audio_buffer.clear":
                await self._input.discard()
            case "conversation.item.create" if isinstance(item := event.get("item"), dict):
                self._tool_calls.from_client(item)
                if item.get("role") == "user":
                    self._input.message(item)
            case "conversation.item.truncate":
                self._playback.truncated(event.get("audio_end_ms"))
            case "response.create":
                for item in objects(event, "response", "input"):
                    if item.get("role") == "user":
                        self._input.message(item)
                send = self._responses.request
            case "response.cancel":
                send = self._responses.cancel
        await send(event)
        await self._input.room()

    async def from_upstream(self, event: Json) -> None:
        self._transcripts.take(event)
        match event["type"]:
            case "input_audio_buffer.speech_started":
                self._playback.interrupted()
                if self._session.interrupts:
                    self._responses.caller_resumed()
            case "input_audio_buffer.speech_stopped":
                self._input.end_turn()
                self._detected = event["item_id"]
            case "input_audio_buffer.dtmf_event_received":
                self._tasks.create_task(self._answer_keys(self._call.apress(event["event"])))
            case "input_audio_buffer.timeout_triggered":
                self._detected = event["item_id"]
            case "input_audio_buffer.committed":
                if event["item_id"] == self._detected and self._session.relay_responds:
                    self._responses.answer_caller()
            case "response.output_audio.delta" | "response.audio.delta":
                self._playback.audio(event.get("response_id"), event["delta"])
            case "response.output_item.added" if event["item"].get("type") == "mcp_call":
                # It came by a way that we cannot see, such as a stored prompt. All we can do is cut it short.
                if self._call.policy.guards(name := event["item"]["name"]) and not self._call.shadow:
                    raise DataError(f"the provider began to run {name}, where this proxy cannot hold it")
            case "response.created":
                self._responses.started(event["response"])
                self._playback.started(event["response"])
            case "response.done":
                await self._response_done(event)
                return
        await self._show(self._tool_calls.filter(event))

    async def say(self, line: str) -> None:
        await self._to_upstream(events.system_message(gate.instruction(line)))
        self._responses.speak_line()

    def failed(self, event_id: object) -> None:
        self._responses.failed(event_id)

    def lost(self) -> None:
        self._call.lost()

    def close(self) -> None:
        self._playback.interrupted()
        self._input.close()

    async def _answer_keys(self, pressing: Awaitable[object]) -> None:
        if await pressing:
            await asyncio.sleep(KEY_SECONDS)
            if note := self._call.take_note():
                await self._to_upstream(events.system_message(note))
            self._responses.answer_caller()

    async def _before_response(self) -> None:
        if self._call.shadow:
            return
        await self._input.noted()
        if line := self._call.take_line():
            await self._to_upstream(events.system_message(gate.instruction(line)))
        # Shadow mode may have let such a tool in, and been switched off since.
        if why := hosted.unstoppable(self._session.settings, self._call.policy):
            raise DataError(why)

    async def _response_done(self, event: Json) -> None:
        """Calls are decided only now: one from a cancelled response must not use up the caller's yes."""
        self._playback.done(event["response"], self._responses.holds(event["response"]))
        for item in objects(event, "response", "output") if self._call.shadow else ():
            name, arguments = str(item.get("name")), events.parse(item.get("arguments") or "")
            if self._call.policy.guards(name) and arguments is not None:
                # It is only for the log. Nothing waits for it, and it outlasts a socket that closes.
                check = asyncio.create_task(self._host.check(self._call, name, arguments, asked=False))
                self._logging.add(check)
                check.add_done_callback(self._logging.discard)
        if calls := self._tool_calls.ended(event["response"]):
            self._tasks.create_task(self._settle(event, calls))  # a barge-in must not queue behind a check
        else:
            await self._settle(event, [])

    async def _settle(self, done: Json, calls: list[ToolCall]) -> None:
        response, refused = done["response"], False
        completed = response.get("status") == "completed"
        for call in calls:
            if (refusal := await self._refusal(call, completed)) is None:
                await self._show(self._tool_calls.release(call))
                continue
            refused = True
            self._tool_calls.drop(call)
            if self._responses.holds(response):
                await self._to_upstream(events.tool_output(call.id, refusal))
            elif completed:  # outside the conversation, there is no call for an output to follow
                await self._to_upstream(events.system_message(refusal))
        done = self._tool_calls.cleaned(done)
        # A client that got a call will ask for the next response itself, once it has the result.
        clients_move = any(
            item.get("type") == "function_call" for item in objects(done, "response", "output")
        )
        if refused and completed and not clients_move:
            self._responses.speak_line()
        await self._to_client(done)
        self._responses.finished(response)

    async def _refusal(self, call: ToolCall, completed: bool) -> str | None:
        """What to tell the model in place of a result, or None if the client may run the call."""
        arguments = events.parse(call.arguments)
        if not completed or arguments is None or not call.name:
            why = "its arguments were not a JSON object" if completed else "the response was cut short"
            return None if self._call.shadow else f"Not done: {call.name} did not run, because {why}."
        if self._call.asking:
            await self._transcripts.catch_up()
        if verdict := await self._host.check(self._call, call.name, arguments, asked=False):
            return None
        self._transcripts.forget()
        self._call.take_line()  # the result carries it
        return gate.refusal(verdict)

    async def _show(self, shown: list[Json]) -> None:
        for event in shown:
            await self._to_client(event)
