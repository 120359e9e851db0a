"""A Chat Completions server on loopback that says what it is told to, and the messages of a call."""

import base64
import json
import threading
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import samples, saved

TOOL, TRANSFER = "approve_transfer", {"amount": 8400, "to": "Sam"}
HEAD = {"id": "chatcmpl-1", "created": 1, "model": "m"}
USAGE = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}


@cache
def audio(clip):
    return recording(samples(clip))


def recording(signal):
    data = base64.b64encode(saved(signal)).decode()
    return {"type": "input_audio", "input_audio": {"data": data, "format": "wav"}}


def caller(clip, text="Yes, send it."):
    return {"role": "user", "content": [audio(clip), *([{"type": "text", "text": text}] if text else [])]}


def agent(text):
    return {"role": "assistant", "content": text}


def call(arguments=TRANSFER, name=TOOL, id="call_1"):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": id, "type": "function", "function": {"name": name, "arguments": text}}


def ran(*calls):
    results = [{"role": "tool", "tool_call_id": each["id"], "content": "ok"} for each in calls]
    return [{"role": "assistant", "tool_calls": list(calls)}, *results]


def choice(*calls, finish="tool_calls", **message):
    message = {"role": "assistant", "content": None, **message} | ({"tool_calls": calls} if calls else {})
    return {"message": message, "finish_reason": finish}


def chunk(delta, finish=None, index=0):
    piece = {"index": index, "delta": delta, "finish_reason": finish}
    return HEAD | {"object": "chat.completion.chunk", "choices": [piece]}


def chunks(choices):
    """Names and arguments come three characters at a time, and parallel calls take turns."""
    for index, each in enumerate(choices):
        message = dict(each["message"])
        calls, legacy = message.pop("tool_calls", ()), message.pop("function_call", None)
        deltas = [message, *({"function_call": piece} for piece in _cut(legacy or {}))]
        fragments = []
        for n, whole in enumerate(calls):
            kind = whole["type"]
            pieces = [{"id": whole["id"], "type": kind}, *({kind: piece} for piece in _cut(whole[kind]))]
            fragments += [
                (step, {"tool_calls": [{"index": n, **piece}]}) for step, piece in enumerate(pieces)
            ]
        deltas += [delta for _, delta in sorted(fragments, key=lambda pair: pair[0])]
        yield from (chunk(delta, index=index) for delta in deltas)
        yield chunk({}, each["finish_reason"], index)
    yield HEAD | {"object": "chat.completion.chunk", "choices": [], "usage": USAGE}
    yield b"data: [DONE]\n\n"


def _cut(fields):
    return [{key: text[at : at + 3]} for key, text in fields.items() for at in range(0, len(text), 3)]


class Upstream(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.reset()

    def reset(self):
        self.posts = []  # (path, headers, body)
        self.choices = [choice(call(), content="Done, it is sent.")]
        self.raw = None  # (status, headers, pieces), in place of the choices

    def bodies(self, path="/v1/chat/completions"):
        return [body for where, _, body in self.posts if where == path]

    def streams(self, pieces, headers=None):
        self.raw = 200, {"Content-Type": "text/event-stream", **(headers or {})}, pieces

    def reply(self, body):
        if self.raw:
            return self.raw
        if body.get("stream"):
            return 200, {"Content-Type": "text/event-stream"}, chunks(self.choices)
        choices = [{"index": index, **each} for index, each in enumerate(self.choices)]
        whole = HEAD | {"object": "chat.completion", "choices": choices, "usage": USAGE, "novel": 1}
        return 200, {"Content-Type": "application/json"}, [json.dumps(whole).encode()]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append((self.path, self.headers, body))
        status, headers, pieces = self.server.reply(body)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in pieces:
            event = piece if isinstance(piece, bytes) else f"data: {json.dumps(piece)}\n\n".encode()
            self.wfile.write(event)

    def log_message(self, *_):
        pass


@contextmanager
def running():
    with Upstream() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
