"""Real-time calls against a real server on loopback: latency, lost turns and memory."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import httpx
import numpy as np
import psutil
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from heedful.audio.channels import load
from heedful.audio.decode import Recording
from heedful.audio.degrade import LINE_RATE
from heedful.audio.encode import encode
from heedful.errors import HeedfulError
from heedful.measure.speed import TURN
from heedful.records import Record

CHUNK_SECONDS = 0.02  # as a telephone network sends it
AGENT_SECONDS = 5  # of silence, still streamed, while the agent would be speaking
_CHUNK = round(CHUNK_SECONDS * LINE_RATE)
_SILENCE = b"\xff" * _CHUNK
_CHURNING_AT_ONCE = 4
_TOOLS = ("approve_transfer", "get_balance")  # guarded, and not


class Load(Record):
    calls: int
    refused: int  # when they rang
    dropped: int  # once open
    turns: int
    turns_lost: int  # not heard, or not in time for their verdict
    p50_ms: float  # from when a turn's last chunk was due to its verdict
    p95_ms: float
    p95_times_lone: float
    unguarded_p95_ms: float  # asked at the same moment
    mb_per_call: float
    server_cores: float


class Churn(Record):
    calls: int
    mb_after_a_tenth: float
    mb_at_end: float


class StateTime(Record):
    """With no audio to wait for, a guarded check is stored before its verdict and an unguarded one is not."""

    checks: int
    guarded_p95_ms: float
    unguarded_p50_ms: float
    added_p95_ms: float  # at most, since it includes the guard's own work


@dataclass
class _Tally:
    guarded: list[float] = field(default_factory=list)
    unguarded: list[float] = field(default_factory=list)
    lost: int = 0
    refused: int = 0
    dropped: int = 0


def run(counts: list[int], turns: int, churn: int, max_calls: int | None = None) -> Iterator[Load | Churn]:
    """A lone call, as the baseline; then each count of calls at once; then many short calls in a row."""
    speech = encode(load(Recording(TURN)), "pcm_mulaw", "mulaw", 64_000, LINE_RATE)
    with _server(max_calls or 2 * max(*counts, _CHURNING_AT_ONCE)) as (url, server):
        lone_p95, idle_mb = None, _megabytes(server)
        for calls in (1, *counts):
            server.cpu_percent()
            tally, peak_mb = asyncio.run(
                _calls_at_once(url, server, speech, calls, turns if lone_p95 else 2 * turns)
            )
            p50, p95 = 1000 * np.percentile(tally.guarded, [50, 95])
            lone_p95 = lone_p95 or p95
            yield Load(
                calls=calls,
                refused=tally.refused,
                dropped=tally.dropped,
                turns=len(tally.guarded),
                turns_lost=tally.lost,
                p50_ms=round(p50, 1),
                p95_ms=round(p95, 1),
                p95_times_lone=round(p95 / lone_p95, 2),
                unguarded_p95_ms=round(1000 * float(np.percentile(tally.unguarded, 95)), 1),
                mb_per_call=round((peak_mb - idle_mb) / (calls - tally.refused), 2),
                server_cores=round(server.cpu_percent() / 100, 2),
            )
        if churn:
            yield asyncio.run(_churn(url, server, speech[:LINE_RATE], churn))


def state_time(checks: int, state: str | None) -> StateTime:
    with _server(1, state) as (url, _):
        guarded, unguarded = 1000 * np.array(asyncio.run(_time_checks(url, checks))).T
    slow, usual = np.percentile(guarded, 95), np.median(unguarded)
    return StateTime(
        checks=checks,
        guarded_p95_ms=round(slow, 2),
        unguarded_p50_ms=round(usual, 2),
        added_p95_ms=round(slow - usual, 2),
    )


@contextmanager
def own_server(max_calls: int, state: str | None = None, *more: str) -> Iterator[tuple[str, psutil.Process]]:
    """Runs `heedful serve`, and gives its address, as HOST:PORT, and its process."""
    options = ["--port", "0", "--policy", "banking", "--words", "host", "--max-calls", str(max_calls)]
    command = [sys.executable, "-m", "heedful", "serve", *options, *more]
    keyless = os.environ | {"HEEDFUL_KEY": "", "HEEDFUL_CALL_KEY": "", "HEEDFUL_VAPI_SECRET": ""}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [*command, "--state", state or f"{folder}/state"], stdout=subprocess.PIPE, text=True, env=keyless
        ) as process,
    ):
        try:
            assert process.stdout
            address = process.stdout.readline().strip().rpartition("/")[2]
            for _ in range(600 if address else 0):
                if httpx.get(f"http://{address}/healthz", timeout=60, trust_env=False).is_success:
                    yield address, psutil.Process(process.pid)
                    return
                time.sleep(0.1)
            raise HeedfulError("the server did not start")
        finally:
            process.terminate()


@contextmanager
def _server(max_calls: int, state: str | None = None) -> Iterator[tuple[str, psutil.Process]]:
    with own_server(max_calls, state) as (address, process):
        yield f"ws://{address}/v1/calls?rate={LINE_RATE}&encoding=mulaw", process


async def _calls_at_once(
    url: str, server: psutil.Process, speech: bytes, calls: int, turns: int
) -> tuple[_Tally, float]:
    tally, peak_mb = _Tally(), 0.0
    period = len(speech) / LINE_RATE + AGENT_SECONDS
    # Staggered, so that turns collide only by chance.
    delays = np.random.default_rng(0).uniform(0, period if calls > 1 else 0, calls)
    running = asyncio.gather(*(_call(url, speech, turns, delay, tally) for delay in delays))
    while not running.done():
        await asyncio.wait([running], timeout=0.25)
        peak_mb = max(peak_mb, _megabytes(server))
    await running
    return tally, peak_mb


async def _call(url: str, speech: bytes, turns: int, delay: float, tally: _Tally) -> None:
    try:
        async with connect(url, proxy=None, ping_interval=None, open_timeout=60) as socket:
            await _talk(socket, speech, turns, delay, tally)
    except InvalidStatus:
        tally.refused += 1
    except (ConnectionClosed, OSError):
        tally.dropped += 1


async def _talk(socket: ClientConnection, speech: bytes, turns: int, delay: float, tally: _Tally) -> None:
    chunks = [speech[start : start + _CHUNK] for start in range(0, len(speech), _CHUNK)]
    due, ended = time.perf_counter(), list[float]()
    listening = asyncio.create_task(_listen(socket, ended, tally))
    for turn in range(turns):
        for chunk in [_SILENCE] * round((AGENT_SECONDS if turn else delay) / CHUNK_SECONDS) + chunks:
            due += CHUNK_SECONDS
            await asyncio.sleep(due - time.perf_counter())
            await socket.send(chunk)
        ended.append(due)  # not the time now: falling behind must count as delay
        await _end_turn(socket, turn)
    await socket.send(json.dumps({"type": "hang_up"}))
    await listening


async def _time_checks(url: str, checks: int) -> list[list[float]]:
    async def seconds(tool: str, amount: int) -> float:
        began = time.perf_counter()
        await socket.send(json.dumps({"type": "check", "tool": tool, "arguments": {"amount": amount}}))
        while json.loads(await socket.recv())["type"] != "verdict":
            pass
        return time.perf_counter() - began

    async with connect(url, proxy=None) as socket:
        return [[await seconds(tool, amount) for tool in _TOOLS] for amount in range(checks)]


async def _end_turn(socket: ClientConnection, turn: int) -> None:
    await socket.send(json.dumps({"type": "end_turn", "text": "I would like to move some money."}))
    for tool in _TOOLS:
        await socket.send(json.dumps({"type": "check", "tool": tool, "id": turn}))


async def _listen(socket: ClientConnection, ended: list[float], tally: _Tally) -> None:
    heard = in_time = 0
    async for text in socket:
        message: dict[str, Any] = json.loads(text)
        if message["type"] == "turn":
            heard += message["state"] != "unknown"
        elif message["type"] == "verdict":
            guarded = message["tool"] == "approve_transfer"
            (tally.guarded if guarded else tally.unguarded).append(time.perf_counter() - ended[message["id"]])
            in_time += guarded and heard > message["id"]
    tally.lost += len(ended) - in_time


async def _churn(url: str, server: psutil.Process, speech: bytes, calls: int) -> Churn:
    async def short_calls(numbers: Iterator[int]) -> None:
        for _ in numbers:
            async with connect(url, proxy=None) as socket:
                await socket.send(speech)
                await _end_turn(socket, 0)
                await socket.send(json.dumps({"type": "hang_up"}))
                await _listen(socket, [0.0], _Tally())

    sizes = []
    for count in (calls // 10, calls - calls // 10):
        numbers = iter(range(count))
        await asyncio.gather(*(short_calls(numbers) for _ in range(_CHURNING_AT_ONCE)))
        sizes.append(round(_megabytes(server), 1))
    return Churn(calls=calls, mb_after_a_tenth=sizes[0], mb_at_end=sizes[1])


def _megabytes(process: psutil.Process) -> float:
    return process.memory_info().rss / 1e6
