"""Hosted platforms as heedful meets them: their requests, Vapi's sockets, and the user's tool server."""

import json
import queue
import threading
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
from line import DONE, TOOL
from support import joined
from websockets.sync.server import serve

CARRIER_ID = "CA123"


def vapi_event(type, call=None, **fields):
    return {"message": {"type": type, "call": {"id": "v1", **(call or {})}, **fields}}


def vapi_messages(said):
    roles = {"user": "user", "keys": "user", "agent": "bot"}
    texts = [(role, f"User's Keypad Entry: {text}" if role == "keys" else text) for role, text in said]
    times = {"time": 0, "endTime": 0, "secondsFromStart": 0}
    return [{"role": roles[role], "message": text, **times} for role, text in texts]


def vapi_tools(*calls, said=(), call=None):
    """Each call is a tool's name and its arguments."""
    listed = [
        {
            "id": uuid.uuid4().hex,
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(values)},
        }
        for name, values in calls
    ]
    configured = [{"type": "function", "toolCall": each} for each in listed]
    lists = {"toolCallList": listed, "toolCalls": listed, "toolWithToolCallList": configured}
    return vapi_event("tool-calls", call, artifact={"messages": vapi_messages(said)}, **lists)


def retell_call(said=()):
    """An entry of `said` may end with the times of its start and end."""
    transcript = [
        {"role": "dtmf", "digit": text}
        if role == "keys"
        else {"role": role, "content": text, "words": [{"start": at, "end": at} for at in times]}
        for role, text, *times in said
    ]
    known = {"call_id": "r1", "agent_id": "a", "agent_version": 1, "call_type": "phone_call"}
    line = {"call_status": "ongoing", "direction": "inbound", "from_number": "+1", "to_number": "+2"}
    carrier = {"telephony_identifier": {"twilio_call_sid": CARRIER_ID}}
    return known | line | carrier | {"transcript_with_tool_calls": transcript}


def retell_tool(arguments, said=(), name=TOOL):
    return {"name": name, "args": arguments, "call": retell_call(said)}


def elevenlabs_tool(arguments, said=()):
    entries = [{"role": role, "message": text} for role, text in said]
    history = json.dumps({"x-elevenlabs-history": True, "entries": entries})
    known = {"system__conversation_id": "conv_1", "system__call_sid": CARRIER_ID}
    return arguments | known | {"system__conversation_history": history}


class _Recorder(BaseHTTPRequestHandler):
    def do_POST(self):
        content = self.rfile.read(int(self.headers["content-length"]))
        body = json.loads(content)
        self.server.got.append(
            SimpleNamespace(path=self.path, headers=self.headers, content=content, body=body)
        )
        self.server.go.wait(30)
        message = body.get("message")
        listed = message.get("toolCallList") if isinstance(message, dict) else None
        results = {"results": [{"toolCallId": each["id"], "result": DONE} for each in listed or ()]}
        data = self.server.reply or json.dumps(results if listed else {"result": DONE}).encode()
        self.send_response(self.server.status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.send_header("x-currency", "€".encode().decode("latin-1"))
        self.send_header("set-cookie", "session=of-another-call")
        self.end_headers()
        self.wfile.write(data)

    do_PATCH = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def recorder(port=0):
    """A tool server, or a platform's own API. `got` holds its requests; it answers while `go` is set."""
    with ThreadingHTTPServer(("127.0.0.1", port), _Recorder) as server:
        server.url, server.got = f"http://127.0.0.1:{server.server_port}", []
        server.status, server.reply, server.go = 200, None, threading.Event()
        server.go.set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def amounts_sent(tools):
    bodies = [request.body for request in tools.got]
    listed = [each for body in bodies for each in body.get("message", {}).get("toolCallList", ())]
    arguments = [json.loads(each["function"]["arguments"]) for each in listed]
    return [
        each["amount"]
        for each in arguments or (body.get("args", body) for body in bodies)
        if "amount" in each
    ]


class ListeningSocket:
    """Vapi's, with the caller on the left and a loud agent on the right."""

    def __init__(self, **options):
        self.joined = queue.Queue()
        self._server = serve(self._keep, "127.0.0.1", 0, **options)
        self.url = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}/v1/listen"
        self._socket = None

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()

    @property
    def socket(self):
        self._socket = self._socket or self.joined.get(timeout=30)
        return self._socket

    def play(self, *parts, agent=None):
        caller = joined(*parts).samples
        right = np.resize(joined(agent).samples, len(caller)) if agent else 0 * caller
        data = (np.stack([caller, right], 1).clip(-1, 1) * 32767).astype("<i2").tobytes()
        for start in range(0, len(data), 9999):  # which splits samples
            self.socket.send(data[start : start + 9999])

    def _keep(self, socket):
        self.joined.put(socket)
        with suppress(Exception):
            for _ in socket:
                pass
