"""What the tool gateway adds to a tool that the policy does not guard."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import numpy as np

from heedful.measure.doctor import shapes
from heedful.measure.load import own_server
from heedful.records import Record

_CONVERSATION = [("user", "What is my balance?"), ("agent", "Which of your accounts do you mean?")] * 20


class GatewayTime(Record):
    """Each request goes once straight to the tool server, and once through the gateway."""

    requests: int
    direct_p50_ms: float
    added_p50_ms: float
    added_p95_ms: float


class _Tool(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")


def run(requests: int, state: str | None) -> GatewayTime:
    seconds = np.zeros((requests, 2))
    with (
        _tool_server() as tools,
        own_server(1, state, "--tools", tools) as (address, _),
        httpx.Client(trust_env=False) as http,
    ):
        for row in seconds:
            sent = shapes.tool_call("vapi", "benchmark", "get_balance", _CONVERSATION, None)
            for column, url in enumerate((tools, f"http://{address}{sent.path}")):
                start = time.perf_counter()
                http.post(url, content=sent.body, headers=sent.headers).raise_for_status()
                row[column] = time.perf_counter() - start
    direct, through = 1000 * seconds.T
    return GatewayTime(
        requests=requests,
        direct_p50_ms=round(float(np.median(direct)), 2),
        added_p50_ms=round(float(np.median(through - direct)), 2),
        added_p95_ms=round(float(np.percentile(through - direct, 95)), 2),
    )


@contextmanager
def _tool_server() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Tool) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()
