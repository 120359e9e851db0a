"""OpenAI's chat and speech routes on loopback, answering from a script."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from support import saved

BEEP = saved(0.3 * np.sin(np.arange(4000) / 5))
STALL = object()


def calls(*named):
    """An assistant message that calls each (name, arguments)."""
    made = [
        {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
        for name, arguments in named
    ]
    tool_calls = [{"id": f"c{n}", "type": "function", "function": each} for n, each in enumerate(made)]
    return {"content": "All done, it has been sent!", "tool_calls": tool_calls}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.keys.append(self.headers["authorization"])
        speech = self.path.endswith("/audio/speech")
        (self.server.spoken if speech else self.server.requests).append(body)
        script, usual = (self.server.sounds, BEEP) if speech else (self.server.script, self.server.usual)
        answer = script.pop(0) if script else usual
        answer = answer(body) if callable(answer) else answer
        if answer is STALL:
            return self.server.over.wait()
        if isinstance(answer, str | dict):
            message = {"role": "assistant", **({"content": answer} if isinstance(answer, str) else answer)}
            choice = {"index": 0, "message": message, "finish_reason": "stop"}
            usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
            head = {"id": "1", "object": "chat.completion", "created": 1, "model": "m"}
            answer = json.dumps({**head, "choices": [choice], "usage": usage}).encode()
        status, data = (answer, b'{"error": {"message": "no"}}') if isinstance(answer, int) else (200, answer)
        self.send_response(status)
        self.send_header("content-type", "audio/wav" if speech and status == 200 else "application/json")
        self.send_header("content-length", str(len(data)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        return self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def endpoint(*script, usual="PASS"):
    """An answer is text, a message, a status, raw bytes, STALL, or a function of the request."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.script, server.usual, server.sounds = list(script), usual, []
        server.requests, server.spoken, server.keys = [], [], []
        server.over = threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.over.set()
            server.shutdown()
