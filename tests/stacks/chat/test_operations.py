"""The chat proxy's logs, escalations, shadow mode and credentials."""

import pytest
from chat_support import BANKING, OTHER, about, agreed, proxying, typed
from chat_upstream import TRANSFER, agent, call, caller, ran
from rig import banking
from support import AFRAID, CALM, CALM_AGAIN, until

from heedful.guard import log

pytest_plugins = ["chat_fixtures"]


def test_replicas_report_each_thing_once_and_their_log_replays(upstream, tmp_path):
    file = tmp_path / "verdicts.jsonl"
    settings = {"log": file, "escalate_url": f"{upstream.url}/escalations"}
    with proxying(upstream, **settings) as one, proxying(upstream, **settings) as two:
        messages = [caller(AFRAID)]
        messages += [agent(one.outcome(messages)), caller(CALM)]
        assert two.outcome(messages) == [TRANSFER]
        messages += ran(call())
        messages += [agent(one.outcome(messages)), caller(AFRAID)]
        messages += [agent(two.outcome(messages)), caller(CALM_AGAIN)]
        assert one.outcome(messages) == BANKING.handover
        assert [one.metric(name) + two.metric(name) for name in ("turns", "verdicts")] == [4, 5]
        until(lambda: upstream.bodies("/v1/escalations"))
    entries, (told,) = list(log.read(file)), upstream.bodies("/v1/escalations")
    assert {(entry.call, entry.policy) for entry in entries} == {(told["call"], banking().id)}
    assert sum(event.kind == "heard" for entry in entries for event in entry.events) == 4
    replayed = [(entry.verdict.decision, verdict.decision) for entry, verdict in log.replay(file, BANKING)]
    assert replayed == [(each, each) for each in ("check", "allow", "check", "escalate", "escalate")]
    assert "sk-client" not in file.read_text() and "Sam" not in file.read_text()


@pytest.mark.parametrize("asker", ["guard", "model"])
def test_the_host_is_told_once_of_a_third_question(upstream, asker):
    messages = [*agreed(OTHER), agent(about({"amount": 1})), caller(CALM)]
    if asker == "model":
        messages += [agent(about({"amount": 2})), caller(CALM)]
    named = {"extra_headers": {"X-Heedful-Call": "CA42"}}
    with proxying(upstream, escalate_url=f"{upstream.url}/escalations") as proxy:
        for _ in range(2):
            messages += [agent(proxy.outcome(messages, **named)), typed("Hello?")]
            assert messages[-2] == agent(BANKING.handover)
        until(lambda: upstream.bodies("/v1/escalations"))
    assert [body["call"] for body in upstream.bodies("/v1/escalations")] == ["CA42"]


def test_shadow_mode_allows_and_logs_until_it_is_switched_off(upstream, tmp_path):
    file, messages = tmp_path / "verdicts.jsonl", [caller(AFRAID)]
    with proxying(upstream, shadow=True, log=file) as proxy:
        assert proxy.outcome(messages) == [TRANSFER]
        messages += [*ran(call()), caller(AFRAID)]
        assert proxy.outcome(messages, stream=True) == [TRANSFER]
        assert [body["messages"] for body in upstream.bodies()] == [messages[:1], messages]  # and no note
        proxy.http.put("/v1/shadow", json={"shadow": False})
        assert proxy.outcome(messages) == about(TRANSFER)
    assert [e.note or e.verdict.would for e in log.read(file)] == ["check", "check", "shadow off", None]


def test_only_the_protocols_headers_go_upstream_and_no_other_clients_cookie(proxy, upstream):
    upstream.raw = 200, {"Set-Cookie": "session=first; Path=/"}, [b"{}"]
    sent = {"OpenAI-Safety-Identifier": b"caf\xe9", "Idempotency-Key": b"1", "X-Gateway-Token": b"secret"}
    for _ in range(2):
        proxy.http.post("/v1/chat/completions", json={"messages": [typed("Hi.")]}, headers=sent)
    _, headers, _ = upstream.posts[1]
    assert [headers[name] for name in (*sent, "Cookie")] == ["café", "1", None, None]


def test_the_servers_own_key_does_not_go_upstream(upstream):
    with proxying(upstream, client_key="ours", key="ours", upstream_key="theirs") as proxy:
        proxy.create([caller(CALM)], extra_query={"api-version": "1"})
    path, headers, _ = upstream.posts[0]
    assert (path, headers["Authorization"]) == ("/v1/chat/completions?api-version=1", "Bearer theirs")


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_can_tell_a_hold_and_an_escalation_from_a_reply(proxy, stream):
    def mark(messages):
        reply = proxy.create(messages, stream=stream)
        choices = [each for chunk in reply for each in chunk.choices] if stream else reply.choices
        return getattr(choices[-1], "heedful", {}).get("decision")

    answered = [caller(AFRAID), agent(about(TRANSFER)), caller(AFRAID)]
    assert [mark(each) for each in ([caller(CALM)], answered[:1], answered)] == [None, "check", "escalate"]


def test_an_escalation_is_listed_once_however_often_it_is_sent_until_it_is_released(upstream):
    messages, named = [caller(AFRAID), agent(about(TRANSFER)), caller(AFRAID)], {"X-Heedful-Call": "CA7"}
    with proxying(upstream, escalate_url=f"{upstream.url}/escalations") as proxy:
        assert {proxy.outcome(messages, extra_headers=named) for _ in range(2)} == {BANKING.handover}
        assert [each["call"] for each in proxy.http.get("/v1/escalations").json()] == ["CA7"]
        assert proxy.http.post("/v1/calls/CA7/release").status_code == 204
        assert proxy.http.get("/v1/escalations").json() == []
        # Another conversation under that id, whose request at the escalation never came.
        proxy.outcome([caller(CALM), *messages, agent("One moment."), caller(CALM)], extra_headers=named)
        until(lambda: len(upstream.bodies("/v1/escalations")) > 1)
    assert len(upstream.bodies("/v1/escalations")) == 2
