"""The chat proxy with bad requests, a bad upstream and failed hearing."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import openai
import pytest
from chat_support import BANKING, about, agreed, either_way, proxying, typed
from chat_upstream import TRANSFER, agent, call, caller, choice
from support import AFRAID, CALM, until

from heedful.hearing import voice
from heedful.stacks.chat import history, wire

pytest_plugins = ["chat_fixtures"]


@either_way
@pytest.mark.parametrize("arguments", ['{"amount": 84', "[8400]"])
def test_unreadable_arguments_are_never_allowed(proxy, upstream, stream, arguments):
    upstream.choices = [choice(call(arguments))]
    for messages in ([caller(CALM)], agreed({})):
        with pytest.raises(openai.APIError, match="not valid JSON"):
            proxy.complete(messages, stream)


def test_a_request_waits_for_slow_hearing_and_holds_up_no_other(upstream, stalled, encoded):
    with proxying(upstream, BANKING.model_copy(update={"hearing_seconds": 1e-6})) as proxy:
        proxy.create([caller(CALM)])
        stalled.clear()
        encoded.clear()
        with ThreadPoolExecutor() as pool:
            slow = pool.submit(proxy.outcome, [caller(CALM), agent("Sure?"), caller(AFRAID)])
            until(lambda: encoded)
            assert proxy.outcome([caller(CALM)]) == [TRANSFER]
            assert not slow.done()
            stalled.set()
            assert slow.result() == about(TRANSFER)


def test_a_model_fault_is_an_error_and_is_not_remembered(proxy, upstream, monkeypatch):
    messages, unheard = [caller(CALM, "A fault.")], proxy.metric("turns_not_heard")
    with monkeypatch.context() as patch:
        patch.setattr(voice, "encode", lambda *_: 1 / 0)
        with pytest.raises(openai.InternalServerError, match=r"503.*the hearing failed"):
            proxy.create(messages)
    assert upstream.posts == [] and proxy.metric("turns_not_heard") == unheard + 1
    assert proxy.outcome(messages) == [TRANSFER]


def recording(data, times=1):
    return {"messages": [typed([{"type": "input_audio", "input_audio": data}] * times)]}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"{", "not JSON"),
        (b"[" * 5000, "not JSON"),
        ([], "not a chat request"),
        ({"messages": []}, "messages"),
        ({"messages": [{"content": "Hi."}]}, "messages.0.role"),
        ({"messages": [typed("Hi.")] * (wire.MAX_MESSAGES + 1)}, "at most 2000"),
        (recording(None), "no input_audio.data"),
        (recording({"data": "A"}), "not base64"),
        (recording({"data": "bm90IGF1ZGlv"}), "messages.0: not an audio file"),
        (recording({"data": "AAAA"}, history.MAX_AUDIO_PARTS + 1), "limit of 500 audio parts"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_refused_with_its_cause(proxy, upstream, body, message):
    content = body if isinstance(body, bytes) else json.dumps(body)
    response = proxy.http.post("/v1/chat/completions", content=content)
    assert response.status_code == 400 and message in response.json()["error"]["message"]
    assert upstream.posts == []


@either_way
def test_an_upstream_error_is_passed_on_as_it_is(proxy, upstream, stream):
    body, headers = b'{"error":  {"message": "Slow down."}}', {"Retry-After": "7", "X-Request-Id": "req_1"}
    upstream.raw = 429, headers | {"Set-Cookie": "a=b"}, [body]
    with pytest.raises(openai.RateLimitError) as caught:
        proxy.complete([caller(CALM)], stream)
    response = caught.value.response
    assert (response.content, response.headers["retry-after"], caught.value.request_id) == (
        body,
        "7",
        "req_1",
    )
    assert "set-cookie" not in response.headers


@pytest.mark.parametrize(("status", "expected"), [(307, 307), (200, 502)])
def test_a_redirect_is_not_followed_and_a_web_page_is_no_reply(proxy, upstream, status, expected):
    upstream.raw = status, {"Location": f"{upstream.url}/elsewhere"}, [b"<html>"]
    with pytest.raises(openai.APIStatusError) as caught:
        proxy.create([caller(CALM)])
    assert (caught.value.status_code, len(upstream.posts)) == (expected, 1)


def test_an_unreachable_or_missing_upstream_is_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for url, message in ((f"http://127.0.0.1:{deaf.getsockname()[1]}/v1", "502"), (None, "no upstream")):
            with proxying(SimpleNamespace(url=url)) as proxy, pytest.raises(openai.APIError, match=message):
                proxy.create([typed("Hi.")])


@either_way
@pytest.mark.parametrize("name", ["functions.approve_transfer", "approve_transfer ", "APPROVE_TRANSFER"])
def test_a_garbled_name_is_held_too(proxy, upstream, stream, name):
    upstream.choices = [choice(call(name=name))]
    assert proxy.outcome([caller(AFRAID)], stream) == about(TRANSFER)


@pytest.mark.parametrize("status", [200, 400])
@pytest.mark.parametrize(
    "body",
    [
        {"choices": [{"index": 0, "delta": {"tool_calls": [call()]}, "finish_reason": "tool_calls"}]},
        {"choices": [{"index": 0, "tool_calls": [call()], "message": {"role": "assistant"}}]},
        {"error": {"message": "Slow down.", "partial": {"function_call": call()["function"]}}},
        {"choices": [choice(call())], "error": {"message": "Slow down."}},
    ],
    ids=["under delta", "beside the message", "in the error", "beside the error"],
)
def test_no_call_gets_through_in_a_place_where_it_is_not_judged(proxy, upstream, status, body):
    upstream.raw = status, {"Content-Type": "application/json"}, [json.dumps(body).encode()]
    reply = proxy.http.post("/v1/chat/completions", json={"messages": [caller(AFRAID)]})
    assert reply.status_code == status and "approve_transfer" not in reply.text
