"""Call state that outlives a process, and is shared by replicas."""

import asyncio
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

import pytest
import redis
from patient import http
from phone import TOOL, phone
from replicas import Valkey, command, hook
from rig import banking
from support import AFRAID, CALM, ROOT, heedful, lines, serving, until
from websockets.exceptions import ConnectionClosed

from heedful import Policy
from heedful.server.state import open_store, sqlite
from heedful.server.state.store import PATIENCE_SECONDS, Item

NAMED = "rate=16000&id=CA1"


@pytest.fixture(params=["sqlite", "valkey"])
def state(request, tmp_path):
    if request.param == "sqlite":
        yield str(tmp_path / "state.sqlite")
    else:
        with Valkey(tmp_path) as valkey:
            yield valkey.url


@pytest.fixture
def replicas(state):
    with serving(state=state) as one, serving(state=state) as two:
        yield one, two


@pytest.fixture
def locked(monkeypatch):
    """Locks a store's file. Until that is over, the server has only the patience that it ships with."""
    patience = sqlite.PATIENCE_SECONDS
    monkeypatch.setattr(sqlite, "PATIENCE_SECONDS", PATIENCE_SECONDS)

    @contextmanager
    def lock(file):
        with closing(sqlite3.connect(file, timeout=30)) as locker:
            locker.execute("begin immediate")
            yield
        monkeypatch.setattr(sqlite, "PATIENCE_SECONDS", patience)

    return lock


def post(address, route, **body):
    return http.post(f"http://{address}/v1/calls/CA1/{route}", json=body or None)


def check(address, **arguments):
    return post(address, "check", tool=TOOL, arguments=arguments).json()["decision"]


def test_both_stores_keep_to_one_owner_and_forget_in_time(state):
    async def run():
        store, first = open_store(state), Item("call", "a b/é", "1", 60, 5.0, "one", 1)
        second, other = first._replace(owner="two", value="2"), Item("delivery", "d", "3", 60, 1.0)
        assert await store.write(first) and not await store.write(first._replace(value="late"))
        assert not await store.write(second._replace(revision=9), along=[other])
        assert await store.get("delivery", "d") is None
        assert await store.write(second, replacing=first, along=[other])
        assert not await store.write(first._replace(revision=2)) and not await store.write(
            first, replacing=first
        )
        assert [each.value for each in await store.due("call", 5, 9)] == ["2"] and not await store.due(
            "call", 4, 9
        )
        assert await store.write(second._replace(value=None), replacing=second)
        assert not await store.write(second, replacing=second) and not await store.due("call", 5, 9)
        assert await store.due("delivery", 5, 9)
        assert await store.write(other._replace(keep_seconds=1))
        await asyncio.sleep(1.1)  # a slow machine can only make it later still
        assert not await store.due("delivery", 5, 9)
        await store.close()

    asyncio.run(run())


def test_any_replica_answers_and_one_yes_allows_one_action(replicas):
    one, two = replicas
    with phone(one, NAMED) as call:
        call.say(AFRAID, 1.5).next("turn")
        assert check(two, amount=5) == "check"
        call.say(CALM, 1.5).next("turn")
        assert len(http.get(f"http://{two}/v1/calls/CA1/turns").json()) == 2
        with ThreadPoolExecutor() as pool:
            decisions = pool.map(lambda address: check(address, amount=5), replicas * 2)
            assert sorted(decisions) == ["allow", "check", "check", "check"]


def test_an_escalation_stands_on_every_replica_until_a_release(replicas):
    one, two = replicas
    with phone(one, NAMED) as call:
        call.say(AFRAID, 1.5).check()
        call.say(AFRAID, 1.5).next("escalate")
        call.send("hang_up").rest()
    for address in replicas:
        with phone(address, NAMED) as call:
            assert call.say(CALM, 1.5).check() == call.say(CALM, 1.5).check() == "escalate"
            call.send("hang_up").rest()
    (listed,) = http.get(f"http://{one}/v1/escalations").json()
    assert (listed["call"], listed["action"], listed["arguments"]) == ("CA1", "approve this transfer", None)
    assert post(one, "release").status_code == 204 and http.get(f"http://{two}/v1/escalations").json() == []
    with phone(two, NAMED) as call:
        assert call.say(CALM, 1.5).check() == "allow"


def test_a_second_socket_takes_the_call_over_and_the_first_cannot_use_its_yes(replicas):
    with phone(replicas[0], NAMED) as old:
        old.say(AFRAID, 1.5).check()
        old.say(CALM, 1.5).next("turn")
        with phone(replicas[1], NAMED) as new:
            new.next("ready")
            assert post(replicas[1], "check", tool=TOOL, asked=False).json()["decision"] == "check"
            with suppress(ConnectionClosed):  # a late save may already have shown it the takeover
                assert old.check() == "check"
                old.send("asked")
            with suppress(ConnectionClosed):
                old.next("error")
            assert "another connection" in old.received[-1]["message"]


def test_after_a_kill_the_hold_stands_and_the_caller_can_be_asked_again(state, tmp_path):
    banking().save(policy := tmp_path / "patient.toml")
    with serving(state=state) as other, command("--policy", policy, "--state", state) as server:
        with phone(server.address, NAMED) as call:
            assert call.say(AFRAID, 1.5).check(amount=5) == "check"
            server.kill()
            server.wait()
        assert check(other, amount=5) == "check"
        with phone(other, NAMED) as call:
            call.send("asked").say(CALM, 1.5).next("turn")  # nobody on this socket has heard the question
            assert call.check(amount=5) == "check" and "amount 5" in call.received[-1]["say"]
            assert call.say(CALM, 1.5).check(amount=5) == "allow"


def test_by_default_a_question_that_was_open_at_a_crash_escalates_after_a_restart(tmp_path):
    banking(answer_seconds=2.0).save(file := tmp_path / "quick.toml")
    env = {"XDG_STATE_HOME": str(tmp_path), "HEEDFUL_STATE": ""}
    with hook() as webhook:
        options = ("--policy", file, "--on-escalate", webhook.url)
        with (
            command(*options, env=env) as server,
            phone(server.address, "rate=16000&id=CA1&words=host") as call,
        ):
            assert (
                call.say(AFRAID).send("end_turn", text="Pay Marguerite.").check(payee="Marguerite") == "check"
            )
            server.kill()
            server.wait()  # or it might see the socket close, which is a hang-up
        with command(*options, env=env) as server:
            until(lambda: webhook.posts)
            assert check(server.address) == "escalate"
    assert "time ran out" in json.loads(webhook.posts[0][2])["verdict"]["reason"]
    stored = b"".join(each.read_bytes() for each in (tmp_path / "heedful").iterdir())
    assert b"CA1" in stored and b"Marguerite" not in stored


def test_while_the_store_is_down_guarded_tools_are_held_and_health_says_so(tmp_path):
    with Valkey(tmp_path) as valkey, serving(state=valkey.url) as address, phone(address, NAMED) as call:
        with redis.from_url(valkey.url) as client:  # or on a slow disk it may answer before it has written
            client.config_set("appendfsync", "no")
        with phone(address, "rate=16000&id=afraid") as afraid:
            afraid.say(AFRAID, 1.5).send("hang_up").rest()
        assert call.say(CALM, 1.5).check() == "allow"
        valkey.stop()
        assert (call.check(), call.check("get_balance")) == ("check", "allow")
        health = [http.get(f"http://{address}/{name}") for name in ("healthz", "readyz", "livez")]
        assert [each.status_code for each in health] == [503, 200, 200] and "store" in health[0].text
        with phone(address, "rate=16000&id=afraid") as afraid:
            assert afraid.say(CALM, 1.5).check() == "check"
            valkey.start()
            until(lambda: http.get(f"http://{address}/healthz").is_success)
            assert (call.check(), afraid.check()) == ("allow", "check")
            assert afraid.received[-1]["cues"] == ["fear"]


def test_a_question_that_could_not_be_stored_was_not_asked(locked, tmp_path):
    with serving(state=str(file := tmp_path / "state")) as address, phone(address) as call:
        call.say(AFRAID, 1.5).next("turn")
        with locked(file):
            assert call.check() == "check" and "?" not in call.received[-1]["say"]
        assert call.send("asked").say(CALM, 1.5).check() == "check"


def test_a_lingering_socket_takes_no_signal_and_does_not_escalate_a_call_that_has_gone_on(tmp_path):
    policy = Policy(version=2, signals=["risk"], tools={TOOL: {"cues": ["fear", "risk"]}})
    state = str(tmp_path / "state")
    with serving(policy, state=state) as one, serving(policy, state=state) as two, ExitStack() as later:
        with phone(one, NAMED) as old, phone(one, "rate=16000&id=CA2") as other:
            assert old.say(AFRAID, 1.5).check() == other.say(AFRAID, 1.5).check() == "check"
            new, moved = (later.enter_context(phone(two, f"rate=16000&id={id}")) for id in ("CA1", "CA2"))
            assert new.check() == moved.check() == "check" and moved.say(CALM, 1.5).check() == "allow"
            assert post(one, "signal", name="risk").status_code == 204
            other.send("hang_up").rest()
        assert new.check() == "check" and "risk" in new.received[-1]["cues"]
        assert moved.check() == "check" and http.get(f"http://{two}/v1/escalations").json() == []


def test_a_call_that_reconnects_within_an_outage_keeps_its_fear(locked, tmp_path):
    with serving(state=str(file := tmp_path / "state")) as address, ExitStack() as later:
        with locked(file):
            with phone(address, NAMED) as first:
                first.say(AFRAID, 1.5).send("hang_up").rest()
            (second := later.enter_context(phone(address, NAMED))).say(CALM, 1.5).next("turn")
        assert second.check() == "check" and second.received[-1]["cues"] == ["fear"]


def test_the_shadow_switch_reaches_every_replica_and_outlasts_a_restart_with_the_same_flag(state):
    def shadow(address):
        return http.get(f"http://{address}/v1/shadow").json()["shadow"]

    with (
        serving(state=state, shadow=True) as one,
        serving(state=state, shadow=True) as two,
        phone(two) as call,
    ):
        assert call.say(AFRAID, 1.5).check() == "allow"
        http.put(f"http://{one}/v1/shadow", json={"shadow": False})
        assert call.check() == "check"
    with serving(state=state, shadow=True) as restarted:
        assert not shadow(restarted)
        http.put(f"http://{restarted}/v1/shadow", json={"shadow": True})
    with serving(state=state) as enforcing:
        assert not shadow(enforcing)
        http.put(f"http://{enforcing}/v1/shadow", json={"shadow": True})
    with serving(state=state, shadow=True), serving(state=state) as enforcing_again:
        assert not shadow(enforcing_again)


def test_stored_state_of_version_1_opens_and_a_later_one_holds(tmp_path):
    async def put(id, value):
        await (store := open_store(state)).write(Item("call", id, value, 60, None, "earlier", 1))
        await store.close()

    state, sample = str(tmp_path / "state"), (ROOT / "tests/stored/state-v1.json").read_text()
    asyncio.run(put("CA1", sample))
    asyncio.run(put("CA2", json.dumps(json.loads(sample) | {"version": 99})))
    with (
        serving(state=state) as address,
        phone(address, NAMED) as known,
        phone(address, "rate=16000&id=CA2") as later,
    ):
        assert (known.say(CALM, 1.5).check(), later.say(CALM, 1.5).check()) == ("escalate", "check")


def test_a_short_run_of_crashes_and_outages(tmp_path):
    with Valkey(tmp_path) as valkey:
        (result,) = lines(heedful("bench", "crashes", "--faults", 10, "--state", valkey.url, "--json"))
    assert result["allows"] and result["escalated_calls"]
    assert result["wrong_allows"] == result["lost_escalations"] == 0
