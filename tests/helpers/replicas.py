"""Real `heedful serve` processes, a real Valkey, and a webhook, all on loopback."""

import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import redis
from support import free_port, missing, until


@contextmanager
def command(*options, env=None):
    """The process, with its `address`, once it is ready."""
    words = [sys.executable, "-m", "heedful", "serve", "--port", "0", "--words", "off", *map(str, options)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=os.environ | (env or {})) as process:
        try:
            process.address = process.stdout.readline().strip().rpartition("/")[2]
            until(lambda: httpx.get(f"http://{process.address}/readyz", timeout=60).is_success)
            yield process
        finally:
            process.kill()


class Valkey:
    def __init__(self, folder):
        if not (program := shutil.which("valkey-server") or shutil.which("redis-server")):
            missing("valkey-server is not on PATH")
        port = free_port()
        self.url = f"redis://127.0.0.1:{port}"
        self._command = [
            program,
            "--bind",
            "127.0.0.1",
            "--port",
            str(port),
            "--dir",
            folder,
            "--appendonly",
            "yes",
        ]

    def start(self):
        def answers():
            with suppress(redis.RedisError), redis.from_url(self.url) as client:
                return client.ping()

        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        until(answers)
        return self

    def stop(self, *_):
        self._process.kill()
        self._process.wait()

    __enter__, __exit__ = start, stop


@contextmanager
def hook(*replies):
    """It gives these statuses and headers, and then 204. `posts` holds each one's time, headers and body."""
    left, posts = list(replies), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(
                (time.time(), dict(self.headers), self.rfile.read(int(self.headers["content-length"])))
            )
            status, headers = left.pop(0) if left else (204, {})
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        server.url, server.posts = f"http://127.0.0.1:{server.server_port}/", posts
        yield server
        server.shutdown()
