"""Carriers' audio streams, each as a `Line`. The agent reaches the call over HTTP, by the carrier's id."""

import base64
import json
import socket
import struct
import threading
import uuid
from contextlib import ExitStack, suppress
from functools import cache

import httpx
from line import DONE, TOOL, Line
from phone import pcm
from rig import banking
from support import free_port, serving, until
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

_shared = ExitStack()


@cache
def shared_server():
    """Its address, and its port for AudioSocket."""
    threading._register_atexit(_shared.close)  # plain `atexit` comes after its thread pools have stopped
    port = free_port()
    return _shared.enter_context(serving(banking(), words="host", audiosocket=("127.0.0.1", port))), port


@cache
def _http():
    return _shared.enter_context(httpx.Client(timeout=60, trust_env=False))


class Carrier(ExitStack):
    """One call, as its carrier streams it. `headers` go with the handshake, and `given` in the start."""

    encoding, rate = "mulaw", 8000

    def __init__(self, address=None, headers=None, id=None, agent_key=None, **given):
        super().__init__()
        self.address, self.headers, self.given = address or shared_server()[0], headers, given
        self.id, self.agent_key = id or str(uuid.uuid4()), agent_key
        self.chunks, self.milliseconds = 0, 5

    def __enter__(self):
        self.connect()
        self.send(*self.opening())
        return self

    def connect(self):
        url = f"ws://{self.address}/v1/calls"
        self.socket = self.enter_context(connect(url, proxy=None, additional_headers=self.headers))

    def send(self, *messages):
        with suppress(ConnectionClosed):
            for message in messages:
                self.socket.send(json.dumps(message) if isinstance(message, dict) else message)
        return self

    def pieces(self, parts, milliseconds):
        data = pcm(*parts, encoding=self.encoding, rate=self.rate)
        size = self.rate * milliseconds // 1000 * (2 if "16" in self.encoding else 1)
        return [data[start : start + size] for start in range(0, len(data) - size + 1, size)]

    def frames(self, *parts, milliseconds=20):
        return [self.media(piece, milliseconds) for piece in self.pieces(parts, milliseconds)]

    def say(self, *parts):
        return self.send(*self.frames(*parts, milliseconds=200))

    def ask(self, route, **body):
        headers = {"authorization": f"Bearer {self.agent_key}"} if self.agent_key else {}
        url = f"http://{self.address}/v1/calls/{self.id}/{route}"
        if route == "turns":
            return _http().get(url, headers=headers)
        return _http().post(url, json=body, headers=headers)

    def opened(self):
        until(lambda: self.ask("turns").is_success)
        return self

    def arrived(self):
        """Once the server has read all that was sent: it takes a ping in turn."""
        for _ in range(2):
            assert self.socket.ping().wait(60)
        return self

    def check(self, **arguments):
        return self.arrived().ask("check", tool=TOOL, arguments=arguments).json()

    def closed(self):
        """The code and the reason. Any message before them fails the test."""
        try:
            raise AssertionError(f"the carrier was sent {self.socket.recv(60)!r}")
        except ConnectionClosed as closed:
            return closed.rcvd.code, closed.rcvd.reason


class Twilio(Carrier):
    codec = "audio/x-mulaw"

    def opening(self):
        start = {
            "streamSid": "MZ1",
            "accountSid": "AC1",
            "callSid": self.id,
            "tracks": ["inbound", "outbound"],
            "mediaFormat": {"encoding": self.codec, "sampleRate": self.rate, "channels": 1},
            "customParameters": self.given,
        }
        return [{"event": "connected", "protocol": "Call", "version": "1.0.0"}, self.event("start", start)]

    def event(self, name, body):
        return {"event": name, "sequenceNumber": str(self.chunks + 1), "streamSid": "MZ1", name: body}

    def media(self, payload, milliseconds, track="inbound"):
        self.chunks += 1
        media = {"track": track, "chunk": str(self.chunks), "timestamp": str(self.milliseconds)}
        self.milliseconds += milliseconds
        return self.event("media", media | {"payload": base64.b64encode(payload).decode()})

    def key(self, digit):
        return self.event("dtmf", {"track": "inbound_track", "digit": digit})


class Telnyx(Twilio):
    encoding, codec = "alaw", "PCMA"

    def __init__(self, *arguments, id=None, **options):
        super().__init__(*arguments, id=id or f"v3:{uuid.uuid4().hex}", **options)

    def opening(self):
        start = {
            "call_control_id": self.id,
            "media_format": {"encoding": self.codec, "sample_rate": self.rate, "channels": 1},
            "custom_parameters": self.given,
        }
        return [{"event": "connected", "version": "1.0.0"}, self.event("start", start)]

    def event(self, name, body):
        return {"event": name, "sequence_number": str(self.chunks + 1), "stream_id": "32DE", name: body}

    def key(self, digit):
        return self.event("dtmf", {"digit": digit})


class Plivo(Twilio):
    def opening(self):
        self.milliseconds = 1_705_312_200_000  # its timestamps are Unix time
        start = {
            "callId": self.id,
            "streamId": "8765",
            "accountId": "MA1",
            "tracks": ["inbound"],
            "mediaFormat": {"encoding": self.codec, "sampleRate": self.rate},
        }
        return [self.event("start", start)]

    def event(self, name, body):
        extra = ";".join(f"{key}={value}" for key, value in self.given.items())
        common = {"sequenceNumber": self.chunks + 1, "streamId": "8765", "extra_headers": extra}
        return {"event": name, name: body | ({"chunk": self.chunks} if name == "media" else {}), **common}

    def key(self, digit):
        return self.event("dtmf", {"track": "inbound", "digit": digit, "timestamp": str(self.milliseconds)})


class Vonage(Carrier):
    encoding, rate = "s16le", 16_000

    def opening(self):
        format = f"audio/l16;rate={self.rate}"
        return [{"event": "websocket:connected", "content-type": format, "call_id": self.id, **self.given}]

    def media(self, payload, milliseconds):
        return payload

    def key(self, digit):
        return {"event": "websocket:dtmf", "digit": digit, "duration": 260}


def packet(kind, payload=b""):
    return struct.pack(">BH", kind, len(payload)) + payload


class Asterisk(Carrier):
    encoding, kind = "s16le", 0x10

    def connect(self):
        port = self.given.get("port") or shared_server()[1]
        self.socket = self.enter_context(socket.create_connection(("127.0.0.1", port), 60))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def opening(self):
        return [packet(0x01, uuid.UUID(self.id).bytes)]

    def send(self, *packets):
        self.socket.sendall(b"".join(packets))
        return self

    def media(self, payload, milliseconds):
        return packet(self.kind, payload)

    def key(self, digit):
        return packet(0x03, digit.encode())

    def arrived(self):
        """It has no ping. Each request takes the server's loop round several times, and each round reads."""
        for _ in range(2):
            self.ask("turns")
        return self

    def closed(self):
        with suppress(ConnectionResetError):
            assert self.socket.recv(1) == b""


class CarrierLine(Line):
    async def open(self):
        self.call = self.enter_context(self.carrier()).opened()

    async def turn(self, audio, words, amounts, cut=False):
        self.call.say(0.2, audio, 1.2).arrived().ask("transcript", text=words)
        return self.reply(amounts, cut)

    async def type(self, words, amounts):
        self.call.ask("transcript", text=words)
        return self.reply(amounts, False)

    async def lose(self):
        self.call.say(0.2).milliseconds += 800

    async def press(self, key, amounts):
        self.call.send(self.call.key(key)).arrived()
        return self.reply(amounts, False)

    def reply(self, amounts, cut):
        said = DONE
        for amount in amounts:
            verdict = self.call.ask("check", tool=TOOL, arguments={"amount": amount}, asked=False).json()
            if verdict["decision"] == "allow":
                self.send(amount)
            said = verdict["say"] or said
        self.call.ask("agent_said", text=said, interrupted=cut)
        return said


def _line(carrier):
    lacks = () if issubclass(carrier, Twilio) else ("gaps",)  # the others have no timestamps
    return type(f"{carrier.__name__}Line", (CarrierLine,), {"carrier": carrier, "lacks": lacks})


LINES = {kind.__name__.lower(): _line(kind) for kind in (Twilio, Telnyx, Plivo, Vonage, Asterisk)}
