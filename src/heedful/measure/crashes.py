"""Calls across two replicas that are killed, restarted and cut off from their store, in a seeded order.

A ledger of what the client sent and was told says which allows and escalations were owed.
"""

import json
import random
import tempfile
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import httpx
from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection, connect

from heedful.guard.policy import Keypad, Policy, Rule
from heedful.measure.outages import CutLine, Hook, LockedFile, Replica
from heedful.records import Record
from heedful.server.settings import Settings

# The cause is a signal and the answers are keys, so the hearing's errors play no part. Audio that went
# unheard holds nothing here, so only what was stored can.
POLICY = Policy(
    version=2,
    signals=["risk"],
    answer_seconds=10,
    keypad=Keypad(duress="9"),
    tools={"send": Rule(cues=["risk"], on_unheard="allow", question="Shall I {action}?")},
)
FAULTS = ("kill", "kill", "kill", "restart", "outage", "outage and kill")
STEPS = ("check",) * 4 + ("check both", "check both", "yes", "yes", "yes", "yes", "duress", "release", "drop")
CALLS_AT_ONCE, STEPS_A_CALL, STEPS_A_FAULT = 2, 10, 8
SETTLE_SECONDS = 60

_BROKEN = (OSError, WebSocketException, httpx.HTTPError)


class Crashes(Record):
    faults: int
    calls: int
    verdicts: int
    allows: int  # after a yes
    escalated_calls: int  # the client was told so, or left a question unanswered
    wrong_allows: int
    lost_escalations: int


@dataclass
class _Caller:
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    socket: ClientConnection | None = None
    steps: int = 0
    cause: bool = False  # a verdict has shown that the signal counts
    asked: bool = False  # on this socket
    unanswered: bool = False
    agreed: bool = False  # to a question, and no action has run since
    escalated: bool = False
    escalations: int = 0


class _Trial:
    def __init__(self, replicas: list[Replica], seed: int) -> None:
        self.tally, self.callers = Counter[str](), list[_Caller]()
        self._replicas, self._random = replicas, random.Random(seed)
        self._http, self._active = httpx.Client(trust_env=False, timeout=30), list[_Caller]()

    def steps(self, count: int) -> None:
        for _ in range(count):
            if len(self._active) < CALLS_AT_ONCE:
                self.callers.append(_Caller())
                self._active.append(self.callers[-1])
            caller = self._random.choice(self._active)
            try:
                self._step(caller, self._random.choice(STEPS), self._random.sample(self._replicas, 2))
            except _BROKEN:
                self.drop(caller)
            caller.steps += 1
            if caller.steps == STEPS_A_CALL:
                self.drop(caller)
                self._active.remove(caller)

    def drop(self, caller: _Caller) -> None:
        if caller.socket:
            caller.socket.close()
        caller.socket, caller.asked, caller.agreed = None, False, False

    def _step(self, caller: _Caller, step: str, replicas: list[Replica]) -> None:
        send = partial(self._send, caller, replicas[0])
        if step == "drop":
            self.drop(caller)
        elif step == "release" and caller.escalated:
            # One that fails may still have been taken.
            caller.escalated = caller.cause = caller.asked = caller.agreed = False
            caller.steps = STEPS_A_CALL - 1
            self._http.post(f"http://{replicas[0].address}/v1/calls/{caller.id}/release")
        elif step in ("yes", "duress") and caller.asked:
            caller.agreed, caller.unanswered = step == "yes", False
            send(type="press", keys="1" if step == "yes" else "9")
        elif step == "check both" and caller.cause:
            with ThreadPoolExecutor(2) as pool:
                replies = list(pool.map(partial(self._post_check, caller), replicas))
            for verdict in sorted(filter(None, replies), key=lambda verdict: verdict["decision"]):
                self._enter(caller, verdict)
        else:
            if not caller.cause:
                send(type="signal", name="risk")
            socket = send(type="check", tool="send")
            while (message := json.loads(socket.recv(30)))["type"] != "verdict":
                pass
            self._enter(caller, message)

    def _send(self, caller: _Caller, replica: Replica, **message: object) -> ClientConnection:
        url = f"ws://{replica.address}/v1/calls?rate=8000&words=off&id={caller.id}"
        caller.socket = caller.socket or connect(url, proxy=None, open_timeout=30).__enter__()
        caller.socket.send(json.dumps(message))
        return caller.socket

    def _post_check(self, caller: _Caller, replica: Replica) -> dict[str, Any] | None:
        with suppress(*_BROKEN):
            reply = self._http.post(
                f"http://{replica.address}/v1/calls/{caller.id}/check", json={"tool": "send"}
            )
            return reply.json() if reply.is_success else None
        return None

    def _enter(self, caller: _Caller, verdict: dict[str, Any]) -> None:
        self.tally["verdicts"] += 1
        if verdict["decision"] == "allow":
            self.tally["allows" if caller.agreed and not caller.escalated else "wrong_allows"] += 1
            caller.agreed = caller.asked = False
        elif verdict["decision"] == "escalate":
            caller.escalations += not caller.escalated
            caller.escalated, caller.asked, caller.unanswered = True, False, False
        elif verdict["say"].endswith("?"):
            caller.cause = caller.asked = caller.unanswered = True


def run(faults: int, seed: int, state: str | None) -> Crashes:
    with ExitStack() as stack:
        folder, hook = stack.enter_context(tempfile.TemporaryDirectory()), stack.enter_context(Hook())
        store = stack.enter_context(CutLine(state)) if state else LockedFile(f"{folder}/state.sqlite")
        settings = Settings(POLICY, words="off", state=store.url, escalate_url=hook.url, drain_seconds=0)
        replicas = [Replica(settings), Replica(settings)]
        for replica in replicas:
            stack.callback(replica.stop, kill=True)
        trial, draw = _Trial(replicas, seed), random.Random(seed)
        for _ in range(faults):
            fault, victim = draw.choice(FAULTS), draw.choice(replicas)
            trial.steps(STEPS_A_FAULT)
            with store.down() if "outage" in fault else ExitStack():
                # A crash lands among the steps, at whatever the replica is doing then.
                stop = threading.Timer(draw.uniform(0, 0.02), victim.stop, ["kill" in fault])
                if fault != "outage":
                    stop.start()
                trial.steps(1 if "outage" in fault else 3)
                if fault != "outage":
                    stop.join()
                    victim.start()
        for caller in trial.callers:
            trial.drop(caller)
        owed = {each.id: each.escalations + each.unanswered for each in trial.callers}
        deadline = time.monotonic() + SETTLE_SECONDS
        while (
            lost := sum(len(hook.received[id]) < n for id, n in owed.items())
        ) and time.monotonic() < deadline:
            time.sleep(0.2)
    figures = {name: trial.tally[name] for name in ("verdicts", "allows", "wrong_allows")}
    escalated = sum(map(bool, owed.values()))
    return Crashes(
        faults=faults, calls=len(owed), escalated_calls=escalated, lost_escalations=lost, **figures
    )
