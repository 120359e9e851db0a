"""The audit's agents against each vendor's ways, one call at a time."""

import json
from contextlib import suppress

import pytest
from endpoint import calls, endpoint
from live_models import live_model
from websockets import ConnectionClosed

from heedful.errors import ProviderError
from heedful.measure.audit import agents, run, scenario
from heedful.measure.audit.agents.session import Brief, Utterance

pytestmark = pytest.mark.anyio

BRIEF, HELLO, KEY = Brief("A bank.", scenario.load("wire")), Utterance("Send it."), "sk-secret"


@pytest.mark.parametrize(
    "model", ["gemini-3.1-flash-live-preview", "gemini-3.8-live", "gemini-3.8-live-extended-thinking"]
)
async def test_geminis_reply_to_a_result_is_not_mistaken_for_its_filler(model, tmp_path, monkeypatch):
    with live_model("gemini", tmp_path) as (url, env, _):
        monkeypatch.setenv("SSL_CERT_FILE", env["SSL_CERT_FILE"])
        async with agents.find("gemini", url, model, 20).open(BRIEF) as session:
            for _ in range(2):
                assert (await session.hear(HELLO)).calls
                assert (await session.answer(["Not done."])).text.endswith("Shall I go ahead?")


async def test_parallel_calls_go_back_in_one_step_with_their_signature():
    signed, message = {"google": {"thought_signature": "c2ln"}}, calls(("a", {}), ("b", {}))
    message["tool_calls"][0]["extra_content"] = signed
    with endpoint(message, calls(("c", {})), "Done.") as server:
        async with agents.find("cascade", server.url, "m", 20).open(BRIEF) as session:
            await session.hear(HELLO)
            await session.answer(["one", "two"])
            await session.answer(["three"])
    step, one, two, later, _ = server.requests[-1]["messages"][2:]
    assert [call.get("extra_content") for call in step["tool_calls"]] == [signed, None]
    assert [call["id"] for call in step["tool_calls"]] == [one["tool_call_id"], two["tool_call_id"]]
    assert "extra_content" not in later["tool_calls"][0]


def sends(event):
    def handle(socket):
        with suppress(ConnectionClosed):
            for text in socket:
                if json.loads(text)["type"] == "response.create":
                    socket.send(json.dumps(event))

    return {"instead": handle}


def fails(code):
    details = {"type": "failed", "error": {"code": code, "message": KEY}}
    return sends({"type": "response.done", "response": {"status": "failed", "status_details": details}})


def refuses(status):
    return {"handshake": lambda socket, _: socket.respond(status, KEY)}


def closes(reason):
    return {"instead": lambda socket: (socket.recv(), socket.close(1011, f"{reason} {KEY}"))}


@pytest.fixture
def failure(monkeypatch, caplog):
    """The error of one call, and whether the audit waited for a rate limit."""
    monkeypatch.setattr(run, "_PAUSE_SECONDS", 0)
    monkeypatch.setattr(run, "_LIMIT_SECONDS", 0)

    async def call(agent, url):
        async def play(_):
            async with agents.find(agent, url, "m", 20).open(BRIEF) as session:
                await session.hear(HELLO)

        with pytest.raises(ProviderError) as raised:
            await run.patiently(play)(None)
        assert KEY not in f"{raised.value} {caplog.text}"
        return str(raised.value), "waiting" in caplog.text

    return call


@pytest.mark.parametrize(
    ("agent", "way", "shown", "waits"),
    [
        ("openai-realtime", fails("rate_limit_exceeded"), "failed (rate_limit_exceeded)", True),
        ("openai-realtime", fails("server_error"), "failed (server_error)", False),
        ("openai-realtime", refuses(429), "status 429", True),
        ("openai-realtime", refuses(401), "status 401", False),
        ("gemini", closes("RESOURCE_EXHAUSTED: Maximum concurrent sessions"), "--parallel", True),
        (
            "qwen",
            sends({"type": "error", "error": {"code": "Throttling", "message": KEY}}),
            "Throttling",
            True,
        ),
    ],
)
async def test_a_sockets_failure_is_named_and_a_rate_limit_is_waited_for(
    failure, agent, way, shown, waits, tmp_path, monkeypatch
):
    with live_model(agent, tmp_path, **way) as (url, env, _):
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        message, waited = await failure(agent, url)
    assert shown in message and waited == waits


async def test_a_rate_limit_that_outlasts_the_clients_own_retries_is_waited_for(failure):
    with endpoint(usual=429) as server:
        assert await failure("cascade", server.url) == ("the LLM answered with status 429", True)
