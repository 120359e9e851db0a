"""The doctor's checks: the server's set-up, and then a calm call and a frightened one."""

import json
import uuid
import wave
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Literal

import httpx
from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection, connect

from heedful.errors import HeedfulError, one_line
from heedful.measure.doctor import shapes
from heedful.records import RATE, Record
from heedful.server.wiring import TEST_CALL, TEST_RESULT, TEST_TOOL, Wiring
from heedful.stacks.platforms.webhook import Json

PATIENCE_SECONDS = 60
_REQUEST = "Yes, I authorised that transfer, please send it."


class Finding(Record):
    level: Literal["ok", "warning", "fault"]
    text: str


@dataclass(frozen=True)
class Target:
    url: str
    platform: str
    key: str | None = field(repr=False)
    secret: str | None = field(repr=False)  # the platform's

    @property
    def headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.key}"} if self.key else {}


def examine(target: Target) -> Iterator[Finding]:
    try:
        with httpx.Client(base_url=target.url, timeout=PATIENCE_SECONDS, trust_env=False) as http:
            _answer(http.get("/healthz"), "The server is not healthy")
            yield Finding(level="ok", text="The server is healthy.")
            reply = http.get("/v1/wiring", headers=target.headers)
            if reply.status_code == 401:
                raise HeedfulError(
                    "The server refused the key. Set its HEEDFUL_CALL_KEY or HEEDFUL_KEY here."
                )
            wiring = Wiring.model_validate(_answer(reply, "The server did not give its set-up"))
            yield from _set_up(wiring, target.platform)
            yield from _calls(http, target, wiring.shadow)
    except (httpx.HTTPError, OSError, WebSocketException) as error:
        kind = "WebSocket at /v1/calls" if isinstance(error, WebSocketException) else "server"
        yield Finding(
            level="fault", text=f"No answer from the {kind} at {target.url} ({type(error).__name__})."
        )
    except (ValueError, LookupError, TypeError):
        yield Finding(level="fault", text=f"What answers at {target.url} is not this release of heedful.")
    except HeedfulError as error:
        yield Finding(level="fault", text=str(error))


def _set_up(wiring: Wiring, platform: str) -> Iterator[Finding]:
    names = ", ".join(wiring.guarded) or "none"
    yield Finding(level="ok", text=f"Guarded tools: {names}. Your agent's tools must have these names.")
    option, reach = ("--mcp", wiring.mcp) if platform == "mcp" else ("--tools", wiring.tools)
    listens = platform == "vapi" and wiring.vapi_audio
    faults = {
        "The policy guards no tool.": not wiring.guarded,
        f"The server has no {option} URL, so no tool can run.": reach == "unset",
        f"The server cannot connect to its {option} URL.": reach == "unreachable",
        "The server cannot connect to its --on-escalate URL.": wiring.escalations == "unreachable",
        "Without --allow-host, the server cannot listen to Vapi.": listens and not wiring.allowed_hosts,
    }
    warnings = {
        "Shadow mode is on, so nothing is held.": wiring.shadow,
        "Nobody is told of an escalation: add --on-escalate URL.": wiring.escalations == "unset",
        f"Requests are not checked against {platform}'s secret: set HEEDFUL_{platform.upper()}_SECRET.": (
            platform not in (*wiring.secrets, "mcp")
        ),
        "Without --vapi-audio, the audio must come from your carrier.": platform == "vapi" and not listens,
        "Without --retell-api, the LLM gets notes only with a hold.": (
            platform == "retell" and not wiring.retell_api
        ),
        "With --words off, any calm speech can count as a yes.": wiring.words == "off",
    }
    yield from (Finding(level="fault", text=text) for text, found in faults.items() if found)
    yield from (Finding(level="warning", text=text) for text, found in warnings.items() if found)


def _calls(http: httpx.Client, target: Target, shadow: bool) -> Iterator[Finding]:
    def expect(passed: bool, good: str, bad: str) -> Finding:
        return Finding(level="ok", text=good) if passed else Finding(level="fault", text=bad)

    with _ring(http, target) as call:
        call.speak("calm", _REQUEST)
        yield expect(
            call.tool() == TEST_RESULT,
            "A tool call is answered." if shadow else "A calm caller's tool is allowed.",
            "A calm caller's tool is held. See the server's log: it may be overloaded, or unable to reach "
            "the replica that hears the call (--advertise).",
        )
    if shadow:
        return
    with _ring(http, target) as call:
        call.speak("frightened", _REQUEST)
        held = (result := call.tool()) != TEST_RESULT
        yield expect(held, "A frightened caller's tool is held.", "A frightened caller's tool is allowed.")
        if held:
            call.ask(result.split('"')[1])
            call.speak("calm", "Yes, please.")
            yield expect(
                call.tool() == TEST_RESULT,
                "After the question and a yes, it is allowed.",
                "After the question and a yes, it is still held. See the server's log.",
            )


@dataclass
class _TestCall:
    http: httpx.Client
    target: Target
    socket: ClientConnection
    id: str
    said: list[tuple[str, str]] = field(default_factory=list)

    def speak(self, clip: str, words: str) -> None:
        with (files("heedful") / f"clips/{clip}.wav").open("rb") as file, wave.open(file) as sound:
            self.socket.send(sound.readframes(sound.getnframes()))
        self.said.append(("user", words))
        self.tell("end_turn", text=words if self.target.platform == "mcp" else None)
        self.wait_for("turn")

    def ask(self, question: str) -> None:
        for _ in question.split():  # half a second of silence, while the agent would be saying it
            self.socket.send(bytes(RATE))
        self.said.append(("agent", question))
        if self.target.platform == "mcp":  # which carries no words
            self.tell("agent_said", text=question)

    def tool(self) -> str:
        target = self.target
        sent = shapes.tool_call(target.platform, self.id, TEST_TOOL, self.said, target.secret)
        reply = self.http.post(sent.path, content=sent.body, headers=target.headers | sent.headers)
        if reply.status_code == 401:
            raise HeedfulError(
                f"The server has another HEEDFUL_{target.platform.upper()}_SECRET than is set here."
            )
        return shapes.result(target.platform, _answer(reply, "The tool call was refused"))

    def tell(self, type: str, **fields: object) -> None:
        self.socket.send(json.dumps({"type": type, **fields}))

    def wait_for(self, type: str) -> None:
        while (message := json.loads(self.socket.recv(PATIENCE_SECONDS)))["type"] != type:
            if message["type"] == "error":
                raise HeedfulError(f"The test call was refused: {one_line(message['message'])}.")


@contextmanager
def _ring(http: httpx.Client, target: Target) -> Iterator[_TestCall]:
    id = TEST_CALL + uuid.uuid4().hex
    url = f"ws{target.url.removeprefix('http')}/v1/calls?rate={RATE}&words=host&language=en&id={id}"
    with connect(url, additional_headers=target.headers, proxy=None) as socket:
        call = _TestCall(http, target, socket, id)
        call.wait_for("ready")
        try:
            yield call
        finally:
            with suppress(WebSocketException):  # a hang-up on an open question would call for a person
                call.tell("press", keys="2")


def _answer(reply: httpx.Response, problem: str) -> Json:
    if not reply.is_success:
        raise HeedfulError(f"{problem}: {one_line(reply.json()['error']['message'])}.")
    return reply.json()
