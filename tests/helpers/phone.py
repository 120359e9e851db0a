"""A client of `WS /v1/calls`."""

import json
from contextlib import contextmanager

from support import joined, saved
from websockets.sync.client import connect

TOOL = "approve_transfer"


def pcm(*parts, encoding="s16le", rate=16_000):
    return saved(joined(*parts).samples, encoding, f"pcm_{encoding}", rate)


class Phone:
    def __init__(self, socket):
        self.socket, self.received = socket, []

    def say(self, *parts):
        data = pcm(*parts)
        for start in range(0, len(data), 3200):
            self.socket.send(data[start : start + 3200])
        return self

    def send(self, type, **fields):
        self.socket.send(json.dumps({"type": type, **fields}))
        return self

    def next(self, type):
        while True:
            self.received.append(message := json.loads(self.socket.recv(60)))
            if message["type"] == type:
                return message

    def check(self, tool=TOOL, **arguments):
        return self.send("check", tool=tool, arguments=arguments).next("verdict")["decision"]

    def rest(self):
        self.received += [json.loads(message) for message in self.socket]
        return [message for message in self.received if message["type"] == "turn"]


@contextmanager
def phone(address, query="rate=16000", **options):
    with connect(f"ws://{address}/v1/calls?{query}", proxy=None, **options) as socket:
        yield Phone(socket)
