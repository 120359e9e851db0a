"""The tool gateway: who may come in, what is passed on, and how often."""

import hashlib
import hmac
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import httpx
import pytest
from line import DONE, TOOL
from phone import phone
from platforms import CARRIER_ID, amounts_sent, elevenlabs_tool, recorder, retell_tool, vapi_event, vapi_tools
from rig import banking
from support import AFRAID, CALM, free_port, serving, until

SAID = [("user", "Send it.")]
REQUESTS = {
    "vapi": lambda tool, values: ("vapi", vapi_tools((tool, values), said=SAID, call={"id": CARRIER_ID})),
    "retell": lambda tool, values: ("retell", retell_tool(values, SAID, tool)),
    "elevenlabs": lambda tool, values: (f"elevenlabs?tool={tool}", elevenlabs_tool(values, SAID)),
}
every_platform = pytest.mark.parametrize("platform", REQUESTS)


@contextmanager
def gateway(tools=None, path="/tools", **settings):
    with ExitStack() as stack:
        tools = tools or stack.enter_context(recorder())
        settings = {"words": "host", "tools_url": tools.url + path} | settings
        address = stack.enter_context(serving(banking(), **settings))
        http = stack.enter_context(
            httpx.Client(base_url=f"http://{address}/v1/tools/", verify=False, timeout=60)
        )
        yield SimpleNamespace(
            address=address, tools=tools, http=http, post=lambda to, body: http.post(to, json=body)
        )


@contextmanager
def caller(server, voice):
    with phone(server.address, f"rate=16000&id={CARRIER_ID}") as call:
        call.say(voice, 1.2).next("turn")
        yield call


@every_platform
def test_an_allowed_request_and_its_reply_pass_unchanged(platform):
    path, body = REQUESTS[platform](TOOL, {"amount": 20})
    with gateway() as server, caller(server, CALM):
        server.tools.status, server.tools.reply = 201, b'{ "sent" : true }'
        content = json.dumps(body, indent=3).encode()
        reply = server.http.post(
            path, content=content, headers={"x-tenant": "7", "authorization": "Bearer t"}
        )
        assert (reply.status_code, reply.content) == (201, b'{ "sent" : true }')
        (got,) = server.tools.got
        assert (got.content, got.headers["x-tenant"], got.headers["authorization"]) == (
            content,
            "7",
            "Bearer t",
        )
        assert got.path == ("/tools", f"/tools?tool={TOOL}")[platform == "elevenlabs"]


@every_platform
def test_a_call_with_no_audio_is_held_and_its_other_tools_run(platform):
    with gateway() as server:
        held = server.post(*REQUESTS[platform](TOOL, {"amount": 20}))
        assert held.status_code == 200 and "Not done" in held.text and not server.tools.got
        with phone(server.address, f"rate=16000&id={CARRIER_ID}") as silent:
            silent.next("ready")
            assert "Shall I go ahead?" in server.post(*REQUESTS[platform](TOOL, {"amount": 20})).text
        assert DONE in server.post(*REQUESTS[platform]("get_balance", {})).text
        assert len(server.tools.got) == 1


@every_platform
def test_a_retry_runs_the_tool_once_even_while_the_first_is_running_or_after_it_failed(platform):
    request = REQUESTS[platform](TOOL, {"amount": 20})
    with gateway() as server, caller(server, CALM), ThreadPoolExecutor() as pool:
        server.tools.go.clear()
        server.tools.status = 500
        replies = [pool.submit(server.post, *request) for _ in range(3)]
        until(lambda: server.tools.got)
        server.tools.go.set()
        texts = {reply.text for reply in [*(each.result() for each in replies), server.post(*request)]}
        assert len(texts) == 1 and amounts_sent(server.tools) == [20]


def test_another_replica_checks_where_the_audio_is_and_knows_a_retry(tmp_path):
    state = str(tmp_path / "state")
    with gateway(state=state) as one, gateway(one.tools, state=state) as other, caller(one, AFRAID) as call:
        question = other.post(*REQUESTS["retell"](TOOL, {"amount": 20})).json()["result"].split('"')[1]
        call.say(7, CALM, 1.2)
        until(lambda: call.next("turn")["index"] == 1)
        again = retell_tool({"amount": 20}, [*SAID, ("agent", question), ("user", "Yes.")])
        assert other.post("retell", again).json() == {"result": DONE}
        assert "already passed on" in one.post("retell", again).text
        assert amounts_sent(one.tools) == [20]


def test_a_request_that_never_reached_the_tool_server_can_be_retried():
    request, port = REQUESTS["vapi"]("get_balance", {}), free_port()
    with gateway(tools_url=f"http://127.0.0.1:{port}") as server:
        assert "nothing ran" in server.post(*request).text
        with recorder(port):
            assert DONE in server.post(*request).text


def test_a_lookup_that_cannot_be_told_from_a_retry_runs_each_time_and_shares_no_cookie():
    with gateway() as server:
        for _ in range(2):
            server.http.cookies.clear()
            server.post("elevenlabs?tool=get_balance", {"conversation_id": "c"})
        assert [got.headers["cookie"] for got in server.tools.got] == [None, None]


def test_shadow_mode_passes_everything_on():
    with gateway(shadow=True) as server:
        assert DONE in server.post(*REQUESTS["vapi"](TOOL, {"amount": 1})).text
        with caller(server, AFRAID):
            assert DONE in server.post(*REQUESTS["vapi"](TOOL, {"amount": 2})).text


def test_with_the_store_down_only_guarded_tools_are_held(tmp_path):
    with gateway(state=str(tmp_path)) as server, caller(server, CALM):
        assert "Not done" in server.post(*REQUESTS["vapi"](TOOL, {"amount": 1})).text
        assert DONE in server.post(*REQUESTS["vapi"]("get_balance", {})).text


def signed(secret, *parts):
    return hmac.new(secret.encode(), "".join(parts).encode(), hashlib.sha256).hexdigest()


def vapi_signs(secret, body, now):
    return {"x-timestamp": str(now), "x-signature": signed(secret, f"{now}.", body)}


def retell_signs(secret, body, now):
    from retell.lib.webhook_auth import symmetric

    return {"x-retell-signature": symmetric["sign"](body, secret, now * 1000)}


def elevenlabs_signs(secret, body, now):
    from elevenlabs import ElevenLabs

    header = f"t={now},v0={signed(secret, f'{now}.', body)}"
    assert ElevenLabs(api_key="none").webhooks.construct_event(body, header, secret)
    return {"elevenlabs-signature": header}


@pytest.mark.parametrize(
    ("platform", "sign"), [("vapi", vapi_signs), ("retell", retell_signs), ("elevenlabs", elevenlabs_signs)]
)
def test_only_a_fresh_signature_of_this_body_gets_in(platform, sign):
    path, body = REQUESTS[platform]("get_balance", {"note": "é"})
    text, now = json.dumps(body, ensure_ascii=False), int(time.time())
    with gateway(key="full", vendor_secrets={platform: "right"}) as server:
        refused = [
            {},
            {"authorization": "Bearer full"},
            sign("wrong", text, now),
            sign("right", text + " ", now),
            sign("right", text, now - 600),
        ]
        assert {server.http.post(path, content=text, headers=each).status_code for each in refused} == {401}
        assert server.http.post(path, content=text, headers=sign("right", text, now)).is_success
        assert len(server.tools.got) == 1


def test_a_token_gets_in_and_our_own_key_goes_no_further():
    with gateway(key="full", call_key="calls", vendor_secrets={"vapi": "right"}) as server:
        for header in ({"x-vapi-secret": "right"}, {"authorization": "Bearer right"}):
            assert server.http.post("vapi", json=vapi_tools(("a", {})), headers=header).is_success
        path, body = REQUESTS["retell"]("get_balance", {})
        assert server.post(path, body).status_code == 401
        assert server.http.post(path, json=body, headers={"authorization": "Bearer calls"}).is_success
        assert [got.headers["authorization"] for got in server.tools.got] == [None, "Bearer right", None]


def test_of_several_calls_the_tool_server_sees_only_the_allowed_and_can_verify_them():
    text = json.dumps(vapi_tools((TOOL, {"amount": 20}), ("get_balance", {})))
    with gateway(vendor_secrets={"vapi": "right"}) as server:
        headers = vapi_signs("right", text, now := int(time.time()))
        results = server.http.post("vapi", content=text, headers=headers).json()["results"]
        assert [each["result"][:8] for each in results] == [DONE[:8], "Not done"]
        (got,) = server.tools.got
        assert TOOL.encode() not in got.content
        assert got.headers["x-signature"] == vapi_signs("right", got.content.decode(), now)["x-signature"]


def test_a_request_that_might_hide_a_tool_call_goes_nowhere():
    flat = {"id": "1", "name": TOOL, "arguments": {"amount": 1}}
    other = {"id": "2", "name": "get_balance"}
    cases = [
        ("vapi", vapi_event("function-call", functionCall={"name": TOOL}), "`tool-calls`"),
        ("vapi", vapi_event("tool-calls", toolCalls=[flat]), "`toolCallList`"),
        ("vapi", vapi_event("status-update", toolCallList=[flat]), "`tool-calls`"),
        ("vapi", vapi_event("tool-calls", toolCallList=[other], toolCalls=[flat]), "disagree"),
        ("vapi", vapi_event("tool-calls", toolCallList=[other], toolCalls=[flat | {"id": "2"}]), "disagree"),
        ("vapi", vapi_event("tool-calls", toolCallList=[other], toolCalls=7), "toolCalls"),
        ("vapi", vapi_event("tool-calls", toolCallList=[flat | {"arguments": '{"amount": 1'}]), "arguments"),
        ("vapi", {"amount": 1}, "function tool"),
        ("retell", {"amount": 1}, "args_at_root"),
        ("retell", {"event": "party", "amount": 1}, "args_at_root"),
        ("retell", {"name": TOOL, "call": {"call_id": "../other"}}, "call_id"),
        ("elevenlabs", {"amount": 1}, "?tool=NAME"),
        ("elevenlabs?tool=get_balance", {"tool_name": TOOL}, "?tool=NAME"),
        (f"elevenlabs?tool={TOOL}&tool=get_balance", {}, "twice"),
        (f"elevenlabs?tool={TOOL}&amount=2", {"amount": 1}, "both the URL and the body"),
        ("elevenlabs", [], "JSON object"),
    ]
    with recorder() as tools, gateway(tools, events_url=tools.url) as server:
        for path, body, cause in cases:
            reply = server.post(path, body)
            assert reply.status_code == 400 and cause in reply.json()["error"]["message"], (body, reply.text)
        assert "Not done" in server.post("vapi", vapi_event("tool-calls", toolCallList=[flat])).text
        assert not tools.got


def test_a_tools_name_can_choose_a_path_and_nothing_more():
    with gateway(path="/api/{tool}") as server:
        assert server.post("elevenlabs?tool=get_balance", {}).is_success
        for name in ("../admin", f"x/../{TOOL}x", "@elsewhere", "a?b"):
            assert server.post("retell", retell_tool({}, name=name)).status_code == 400
        assert [got.path for got in server.tools.got] == ["/api/get_balance?tool=get_balance"]


def test_events_go_to_their_own_address_and_never_to_the_tool_server():
    with recorder() as events, gateway(events_url=events.url, tools_key="for-tools") as server:
        events.reply = b'{"assistantId": "a1"}'
        assert server.post("vapi", vapi_event("assistant-request")).json() == {"assistantId": "a1"}
        server.post("elevenlabs", {"type": "post_call_transcription", "event_timestamp": 1, "data": {}})
        assert [got.headers["authorization"] for got in events.got] == [None, None] and not server.tools.got
        server.post(*REQUESTS["vapi"]("get_balance", {}))
        assert server.tools.got[0].headers["authorization"] == "Bearer for-tools"


def test_requests_that_name_no_call_are_never_taken_for_each_other_and_a_huge_one_is_refused():
    with gateway() as server:
        for _ in range(2):
            server.post("elevenlabs?tool=get_balance", {"tool_call_id": "1"})
        assert server.post("vapi", {"message": "x" * 5_000_000}).status_code == 413
        assert len(server.tools.got) == 2
