"""Escalations, keys, signals, the log, traces and limits, as an operator meets them."""

import asyncio
import base64
import json
import signal
import socket
import threading

import httpx
import pytest
from chat_support import proxying
from chat_upstream import caller, running
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF, ParentBased
from patient import http
from phone import TOOL, phone
from replicas import command, hook
from rig import banking
from standardwebhooks import Webhook
from support import AFRAID, CALM, joined, saved, serving, until
from websockets.exceptions import InvalidStatus

from heedful import Policy
from heedful.guard import log
from heedful.hearing import voice
from heedful.server import webhook as webhook_sender
from heedful.server.upkeep import Upkeep

SECRET = b"0123456789abcdef01234567"
REPORTING = Policy(version=2, tools={TOOL: {"cues": ["fear"], "report_arguments": True}})


def escalate(address, **arguments):
    with phone(address, "rate=16000&id=CA1") as call:
        call.say(AFRAID, 1.5).check(**arguments)
        call.send("hang_up").rest()


def test_an_escalation_is_signed_waits_as_asked_and_survives_a_restart(tmp_path):
    with hook((429, {"Retry-After": "3"})) as webhook:
        settings = {"escalate_url": webhook.url, "webhook_secret": SECRET, "state": str(tmp_path / "state")}
        with serving(REPORTING, **settings) as address:
            escalate(address, amount=5)
            until(lambda: webhook.posts)
            (listed,) = http.get(f"http://{address}/v1/escalations").json()
            assert not listed["delivered"] or len(webhook.posts) == 2  # the 3 s may be over already
        with serving(REPORTING, **settings) as address:
            until(lambda: http.get(f"http://{address}/v1/escalations").json()[0]["delivered"])
    verifier = Webhook(f"whsec_{base64.b64encode(SECRET).decode()}")
    first, second = (verifier.verify(body, headers) for _, headers, body in webhook.posts)
    assert first == second and webhook.posts[1][0] - webhook.posts[0][0] >= 3
    assert (first["id"], first["tool"], first["arguments"]) == (
        webhook.posts[0][1]["webhook-id"],
        TOOL,
        {"amount": 5},
    )


def test_a_server_that_is_stopping_finishes_a_delivery_that_is_under_way(monkeypatch):
    post, stop = webhook_sender.Webhook._post, Upkeep.stop
    posting, stopping = threading.Event(), threading.Event()

    async def post_once_stopping(*given):
        posting.set()
        await asyncio.to_thread(stopping.wait, 60)
        await asyncio.sleep(0.3)  # room to be cut off; a slow machine can only make this pass
        return await post(*given)

    monkeypatch.setattr(webhook_sender.Webhook, "_post", post_once_stopping)
    monkeypatch.setattr(Upkeep, "stop", lambda upkeep: stopping.set() or stop(upkeep))
    with hook() as webhook:
        with serving(escalate_url=webhook.url) as address:
            escalate(address)
            assert posting.wait(60)
        assert len(webhook.posts) == 1


def test_the_call_key_cannot_release_switch_list_or_reload_on_any_replica(tmp_path):
    settings = {"key": "full", "call_key": "calls", "state": str(tmp_path / "state")}
    limited, full = ({"authorization": f"Bearer {key}"} for key in ("calls", "full"))
    with (
        serving(**settings) as one,
        serving(**settings) as two,
        phone(one, "rate=16000&id=CA1", additional_headers=limited) as call,
        httpx.Client(base_url=f"http://{two}/v1", timeout=60) as other,
    ):
        call.say(AFRAID, 1.5).check()
        call.say(AFRAID, 1.5).next("escalate")
        assert "HEEDFUL_KEY" in call.send("release").next("error")["message"]
        for route in ("POST calls/CA1/release", "PUT shadow", "GET escalations", "POST policy/reload"):
            assert other.request(*route.split(), headers=limited, json={"shadow": True}).status_code == 403
        for address in (one, two):
            assert http.post(
                f"http://{address}/v1/calls/CA1/release", headers={"x-heedful-peer": "x"}
            ).is_error
        assert (
            other.post("calls/CA1/check", headers=limited, json={"tool": TOOL}).json()["decision"]
            == "escalate"
        )
        assert other.post("calls/CA1/release", headers=full).status_code == 204 and call.check() == "allow"


def test_it_reloads_its_policy_and_drains_without_dropping_a_call(tmp_path):
    banking().save(file := tmp_path / "policy.toml")
    with command("--policy", file) as server, phone(server.address) as call:
        url = f"http://{server.address}"
        assert call.say(CALM, 1.5).check() == "allow"
        file.write_text("[tools.send]\ncues = ['feer']")
        assert "did you mean" in http.post(f"{url}/v1/policy/reload").text
        file.write_text(f"version = 2\n[tools.{TOOL}]\nalways = true")
        server.send_signal(signal.SIGHUP)
        until(lambda: http.get(f"{url}/readyz").json()["policy"].startswith("policy@"))
        with phone(server.address) as later:
            assert (later.say(CALM, 1.5).check(), call.check()) == ("check", "allow")

        server.terminate()
        until(lambda: http.get(f"{url}/readyz").status_code == 503)
        with pytest.raises(InvalidStatus, match="503"), phone(server.address):
            pass
        assert http.get(f"{url}/livez").is_success and call.check() == "allow"
        call.send("hang_up").rest()
        assert server.wait(60) == 0


def test_an_unwritable_log_refuses_no_call_shows_in_health_and_catches_up(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    with serving(shadow=True, log=folder / "verdicts.jsonl") as address:
        folder.rename(tmp_path / "gone")
        with phone(address) as call:
            assert call.say(AFRAID, 1.5).check() == "allow"
        assert "verdict log" in http.get(f"http://{address}/healthz").json()["error"]["message"]
        folder.mkdir()
        assert http.get(f"http://{address}/healthz").is_success
    assert [entry.verdict.would for entry in log.read(folder / "verdicts.jsonl")] == ["check"]


def test_spans_carry_on_the_clients_trace_and_hold_no_words():
    provider = TracerProvider(sampler=ParentBased(ALWAYS_OFF))  # so that it records no later test
    provider.add_span_processor(SimpleSpanProcessor(spans := InMemorySpanExporter()))
    trace.set_tracer_provider(provider)
    parent = {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}
    with running() as upstream, proxying(upstream) as proxy:
        proxy.create([caller(AFRAID, "Pay Marguerite.")], extra_headers=parent)
        assert "ab" * 16 in upstream.posts[-1][1]["traceparent"]
    own = [span for span in spans.get_finished_spans() if span.context.trace_id == int("ab" * 16, 16)]
    assert {"heedful.hear", "heedful.upstream", "heedful.check"} <= {span.name for span in own}
    # Not the ids and times, whose digits may spell the amount by chance.
    told = [json.loads(span.to_json())[part] for span in own for part in ("attributes", "events", "status")]
    assert not any(word in str(told) for word in ("Marguerite", "8400", "Sam"))


@pytest.mark.parametrize("stream", [False, True])
def test_a_chat_client_that_has_gone_gives_up_its_slot(stream):
    silent = socket.create_server(("127.0.0.1", 0))
    with silent, serving(max_calls=1, upstream=f"http://127.0.0.1:{silent.getsockname()[1]}/v1") as address:
        body = json.dumps({"messages": [{"role": "user", "content": "Hello"}], "stream": stream})
        with socket.create_connection(("127.0.0.1", int(address.split(":")[1]))) as client:
            head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
            client.sendall(f"{head}\r\n\r\n{body}".encode())
            request, _ = silent.accept()
            request.recv(1)  # it has sent its request, and so has finished connecting
            if stream:
                request.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
                client.recv(1000)
        with request:
            request.settimeout(30)
            while request.recv(10_000):
                pass
        until(lambda: "heedful_calls 0.0" in http.get(f"http://{address}/metrics").text)


def test_deep_json_and_a_long_recording_are_refused_before_any_work(monkeypatch):
    deep = "[" * 5000 + "]" * 5000
    with running() as upstream, proxying(upstream, max_recording_seconds=20) as proxy:
        json_type = {"content-type": "application/json"}
        for route in ("chat/completions", "calls/CA1/check"):
            body = f'{{"tool": "x", "arguments": {{"a": {deep}}}}}'
            assert proxy.http.post(f"/v1/{route}", content=body, headers=json_type).status_code == 400
        upstream.raw = 200, {}, [f'{{"choices": [], "x": {deep}}}'.encode()]
        hello = {"messages": [{"role": "user", "content": "Hello"}]}
        assert proxy.http.post("/v1/chat/completions", json=hello).status_code == 502
        monkeypatch.setattr(voice, "encode", lambda *_: pytest.fail("it was heard"))
        assert "limit of 20 s" in proxy.http.post("/v1/hear", content=saved(joined(CALM, 30).samples)).text
