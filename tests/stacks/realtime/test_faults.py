"""The Realtime proxy's limits, errors and operation."""

import json
import logging
import socket

import pytest
from realtime_model import Say, Tool
from realtime_support import TOOL, Phone, calling, encoded, eventually, proxying
from support import AFRAID, CALM
from websockets import ConnectionClosed, InvalidStatus

from heedful.hearing import voice

pytestmark = pytest.mark.anyio

MCP = {"type": "mcp", "server_label": "bank", "server_url": "https://bank.invalid"}


def verdicts(log):
    return [json.loads(line)["verdict"] for line in log.read_text().splitlines()]


async def denial(proxy, **options):
    with pytest.raises(InvalidStatus) as refused:
        await proxy.connect(**options).enter()
    return refused.value.response


async def closing(phone):
    with pytest.raises(ConnectionClosed) as closed:
        await phone.until("nothing")
    return closed.value.rcvd


async def test_tools_that_the_provider_runs_are_refused_if_they_could_be_guarded_ones(proxy):
    filters = [None, [], [TOOL], {"tool_names": ["look_up", TOOL]}, {"read_only": True}, [f"bank.{TOOL}"]]
    async with proxy.call() as phone:
        for allowed in filters:
            tools = [{**MCP, "allowed_tools": allowed, "require_approval": "always"}]
            await phone.connection.session.update(session={"type": "realtime", "tools": tools}, event_id="a")
            await phone.connection.response.create(response={"tools": tools}, event_id="b")
            for cause in "ab":
                error = (await phone.until("error"))[-1]["error"]
                assert TOOL in error["message"] and error["event_id"] == cause
        assert "mcp" not in json.dumps(phone.model.received)
        tools = [{**MCP, "allowed_tools": ["look_up"]}, {"type": "function", "name": TOOL}]
        await phone.connection.session.update(session={"type": "realtime", "tools": tools})
        assert (await phone.until("session.updated"))[-1]["session"]["tools"] == tools


@pytest.mark.parametrize("way", ["in the session", "running"])
async def test_such_a_tool_that_came_another_way_ends_the_call(proxy, way):
    async with proxy.call() as phone:
        if way == "running":
            item = {"type": "mcp_call", "id": "i", "name": TOOL, "arguments": "", "server_label": "bank"}
            await phone.model.send("response.output_item.added", item=item, response_id="r", output_index=0)
        else:
            await phone.model.send("session.updated", session={"type": "realtime", "tools": [MCP]})
        assert (await closing(phone)).code == 1008
        assert "cannot hold it" in phone.events[-1]["error"]["message"]


async def test_shadow_mode_logs_the_hold_and_lets_everything_through(tmp_path):
    async with calling(settings={"shadow": True, "log": (log := tmp_path / "log")}) as phone:
        await phone.connection.session.update(session={"type": "realtime", "tools": [MCP]})
        assert await phone.turn(AFRAID, Tool(), Tool(arguments="{")) == [TOOL, TOOL]
        await eventually(lambda: verdicts(log))  # the reply does not wait for it
    assert [verdict["would"] for verdict in verdicts(log)] == ["check"]
    assert phone.model.texts("function_call_output") == [] and not phone.saw('"error"')


@pytest.mark.parametrize("side", ["client", "upstream"])
async def test_a_socket_dropped_on_an_open_question_escalates_and_leaves_other_calls_alone(side, tmp_path):
    async with proxying(log=(log := tmp_path / "log")) as proxy, proxy.call() as other, proxy.call() as phone:
        assert await phone.turn(AFRAID, Tool()) == []
        await phone.spoken()
        (phone.connection._connection if side == "client" else phone.model.socket).transport.abort()
        await eventually(lambda: len(verdicts(log)) == 2)
        assert "hung up" in verdicts(log)[-1]["reason"]
        await phone.model.socket.wait_closed()
        assert await other.turn(CALM, Tool()) == [TOOL]
        metrics = proxy.get("/metrics").text
    assert "heedful_turns_total 2.0" in metrics and 'heedful_holds_total{mode="enforced"} 1.0' in metrics


async def test_a_call_that_is_waiting_when_the_upstream_closes_is_never_released(proxy, stalled):
    async with proxy.call(turn_detection=None) as phone:
        stalled.clear()
        await phone.stream(CALM)
        phone.model.script.append([Tool()])
        await phone.connection.response.create()
        await eventually(lambda: phone.model.contexts and not phone.model.active)
        await phone.model.socket.close(4008, "session expired")
        frame = await closing(phone)
        stalled.set()
    assert (frame.code, frame.reason) == (4008, "session expired")
    assert not phone.saw(TOOL)


async def test_a_model_fault_holds_this_call_and_no_other(monkeypatch):
    async with proxying() as proxy, proxy.call() as other, proxy.call() as phone:
        await phone.turn(CALM, Say())
        with monkeypatch.context() as patch:
            patch.setattr(voice, "encode", lambda *_: 1 / 0)
            assert await phone.turn(CALM, Tool()) == []
        assert await other.turn(CALM, Tool()) == [TOOL]
        assert "heedful_turns_not_heard_total 0.0" not in proxy.get("/metrics").text


async def test_a_message_that_cannot_be_read_counts_as_lost_audio(proxy):
    async with proxy.call() as phone:
        await phone.turn(CALM, Say())
        for text in ("{", "[]", '{"type": 1}'):
            await phone.connection.send_raw(text)
            assert "JSON object" in (await phone.until("error"))[-1]["error"]["message"]
        assert await phone.turn(CALM, Tool()) == []


async def test_error_events_pass_as_they_are_and_block_no_later_response(proxy):
    async with proxy.call() as phone:
        for event_id in ("mine", None):
            update = {"type": "session.update", "session": {"type": "realtime", "model": "unknown"}}
            await phone.connection.send({**update, "event_id": event_id} if event_id else update)
            error = (await phone.until("error"))[-1]["error"]
            assert (error["code"], error["event_id"]) == ("invalid_value", event_id)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(phone.model, "response_create", lambda event: phone.model.error(event, "busy"))
            await phone.connection.response.create()
            assert (await phone.until("error"))[-1]["error"]["code"] == "busy"
        assert await phone.turn(CALM, Tool()) == [TOOL]


async def test_a_failed_response_outside_the_conversation_is_not_waited_for(proxy):
    async with proxy.call() as phone:
        model = phone.model
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(model, "response_create", lambda event: model.error(event, "busy"))
            await phone.connection.response.create(response={"conversation": "none"})
            assert (await phone.until("error"))[-1]["error"]["event_id"] is None
        send = model.send

        def unlabelled(kind, **fields):  # the field that tells such a response apart is optional
            if "response" in fields:
                fields["response"] = fields["response"] | {"conversation_id": None}
            return send(kind, **fields)

        model.send = unlabelled
        assert [await phone.turn(CALM, Tool()) for _ in range(2)] == [[TOOL]] * 2


@pytest.mark.parametrize("status", [429, 307])
async def test_a_refused_handshake_passes_as_it_is_and_no_redirect_is_followed(status):
    paths = []

    def refuse(connection, request):
        paths.append(request.path)
        response = connection.respond(status, '{"error": {"code": "no"}}')
        response.headers.update({"Location": "/elsewhere", "Retry-After": "7"})
        return response

    async with proxying(handshake=refuse) as proxy:
        answer = await denial(proxy)
    assert (answer.status_code, json.loads(answer.body)) == (status, {"error": {"code": "no"}})
    assert answer.headers["retry-after"] == "7" and "location" not in answer.headers
    assert paths == ["/v1/realtime?model=gpt-realtime-2.1"]


async def test_it_says_when_there_is_no_upstream_to_be_had():
    async with proxying(upstream=None) as proxy:
        assert b"--upstream" in (await denial(proxy)).body
    with socket.socket() as unopened:
        unopened.bind(("127.0.0.1", 0))
        async with proxying(upstream=f"http://127.0.0.1:{unopened.getsockname()[1]}/v1") as proxy:
            assert (await denial(proxy)).status_code == 502
            assert b"SIP" in (await denial(proxy, call_id="rtc_1")).body


async def test_only_the_upstreams_key_goes_upstream_and_it_is_never_logged(caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    async with proxying(key="sk-ours", upstream_key="sk-theirs") as proxy:
        assert (await denial(proxy, key="sk-wrong")).status_code == 401
        async with proxy.call(key="sk-ours") as phone:
            assert phone.model.socket.request.headers["authorization"] == "Bearer sk-theirs"
    ours = [record for record in caplog.records if record.name != "websockets.server"]  # the mock's own
    assert ours and not any("sk-theirs" in record.getMessage() for record in ours)


async def test_a_proxy_in_the_environment_is_not_used(proxy, monkeypatch):
    with socket.socket() as unopened:
        unopened.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ws_proxy", f"http://127.0.0.1:{unopened.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", proxy.address)
        async with proxy.call() as phone:
            assert phone.model.socket.request.headers["authorization"] == "Bearer sk-client"


async def test_the_limits_on_calls_size_and_idle_time():
    async with proxying(max_calls=1, max_message_bytes=10_000) as proxy, proxy.call() as phone:
        assert (await denial(proxy)).status_code == 503
        await phone.connection.input_audio_buffer.append(audio=encoded(bytes(10_000)))
        assert (await closing(phone)).code == 1009
    # Not `calling`, which waits for a session that may come too late.
    async with proxying(idle_seconds=0.5) as proxy, proxy.connect() as connection:
        phone = Phone(connection, None)
        assert (await closing(phone)).code == 1008
        assert "nothing arrived" in phone.events[-1]["error"]["message"]
