"""What the benchmark of crashes runs against: replicas to kill, a store to cut off, and a webhook."""

import json
import logging
import multiprocessing
import random
import socket
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

from heedful.errors import HeedfulError
from heedful.server import app
from heedful.server.settings import Settings

HOOK_FAILS = 0.1  # of its requests


class Replica:
    def __init__(self, settings: Settings) -> None:
        # A fork of a process that has done the imports, or 500 starts would take most of an hour.
        self._processes = multiprocessing.get_context("forkserver")
        self._processes.set_forkserver_preload([__name__])
        self._settings, self._port = settings, 0
        self.start()

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self._port}"

    def start(self) -> None:
        with app.listen("127.0.0.1", self._port, self._settings) as listener:
            self._port = listener.getsockname()[1]
            self._process = self._processes.Process(
                target=_serve, args=(self._settings, listener), daemon=True
            )
            self._process.start()

    def stop(self, kill: bool) -> None:
        (self._process.kill if kill else self._process.terminate)()
        self._process.join()


def _serve(settings: Settings, listener: socket.socket) -> None:
    logging.getLogger("heedful").disabled = True
    app.create_server(settings).run([listener])


class Hook(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.url, self.random = f"http://127.0.0.1:{self.server_port}/", random.Random(0)
        self.received: dict[str, set[str]] = defaultdict(set)  # the ids of each call's escalations
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: object) -> None:
        """A replica was killed in mid-request."""


class _Receiver(BaseHTTPRequestHandler):
    server: Hook

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if not (fails := self.server.random.random() < HOOK_FAILS):
            self.server.received[body["call"]].add(body["id"])
        self.send_response(503 if fails else 204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


class LockedFile:
    """SQLite is down while somebody holds its lock."""

    def __init__(self, url: str) -> None:
        self.url = url

    @contextmanager
    def down(self) -> Iterator[None]:
        with closing(sqlite3.connect(self.url, timeout=30)) as database:
            database.execute("begin immediate")
            yield


class CutLine(ThreadingTCPServer):
    """A relay to Valkey. While it is down, the next bytes either way end their connection."""

    daemon_threads = True

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("redis", "valkey") or not parts.hostname:
            raise HeedfulError("here --state must be a server without TLS, such as redis://HOST:6379")
        self.target, self.is_down = (parts.hostname, parts.port or 6379), False
        try:
            socket.create_connection(self.target, timeout=30).close()
        except OSError as error:  # or the run would allow nothing, and pass
            raise HeedfulError(f"cannot reach the store at --state: {error.strerror or error}") from error
        super().__init__(("127.0.0.1", 0), _Relay)
        self.url = parts._replace(netloc=f"127.0.0.1:{self.server_address[1]}").geturl()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @contextmanager
    def down(self) -> Iterator[None]:
        self.is_down = True
        yield
        self.is_down = False


class _Relay(BaseRequestHandler):
    server: CutLine

    def handle(self) -> None:
        with suppress(OSError), socket.create_connection(self.server.target) as store:
            threading.Thread(target=self._pass_on, args=(store, self.request), daemon=True).start()
            self._pass_on(self.request, store)

    def _pass_on(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while (data := source.recv(65_536)) and not self.server.is_down:
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
