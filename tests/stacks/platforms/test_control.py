"""Where heedful itself connects: Vapi's listening socket, and the platforms' ways to speak and take notes."""

import time
from http import HTTPStatus

import httpx
import pytest
from carrier_lines import Twilio
from line import DONE, TOOL
from platforms import CARRIER_ID, ListeningSocket, recorder, retell_call, retell_tool, vapi_event, vapi_tools
from rig import banking
from support import AFRAID, CALM, serving, until

from heedful.server.settings import Settings
from heedful.stacks.carriers import vapi
from heedful.stacks.carriers.vapi import RawFormat


class Vapi:
    def __init__(self, address, listening, control):
        self.http = httpx.Client(base_url=f"http://{address}", verify=False, timeout=60)
        self.listening, self.control = listening, control
        self.call = {"monitor": {"listenUrl": listening.url, "controlUrl": control.url}}

    def event(self, type, **fields):
        self.http.post("/v1/tools/vapi", json=vapi_event(type, self.call, **fields)).raise_for_status()

    def says(self, role, text):
        self.event("transcript", role=role, transcriptType="final", transcript=text)

    def speak(self, voice, text, **options):
        self.listening.play(voice, 2.0, **options)
        until(lambda: self.http.get("/v1/calls/v1/turns").json())
        self.says("user", text)

    def tool(self):
        body = vapi_tools((TOOL, {"amount": 20}), call=self.call)
        return self.http.post("/v1/tools/vapi", json=body).json()["results"][0]


@pytest.fixture
def call(request, monkeypatch):
    monkeypatch.setattr(vapi, "SETTLING_SECONDS", 600)
    with recorder() as tools, recorder() as control, ListeningSocket() as listening:
        settings = {"allowed_hosts": ("127.0.0.1",), "vapi_audio": RawFormat(16_000, 2, 0)}
        settings |= getattr(request, "param", {})
        with serving(banking(), words="host", tools_url=tools.url, **settings) as address:
            yield Vapi(address, listening, control)


def test_only_the_callers_channel_is_heard_and_the_call_ends_with_its_socket(call):
    call.event("status-update", status="in-progress")
    call.speak(CALM, "Send it.", agent=AFRAID)
    assert call.tool()["result"] == DONE and call.listening.joined.empty()
    call.listening.socket.close()
    until(lambda: "heedful_calls 0.0" in call.http.get("/metrics").text)
    assert "Not done" in call.tool()["result"]


def test_a_call_that_is_joined_late_has_lost_audio(call):
    call.event("speech-update", status="stopped", role="user")
    call.speak(CALM, "Send it.")
    assert call.tool()["message"]["content"].endswith("Shall I go ahead?")


def test_a_stream_whose_speed_does_not_fit_its_stated_format_is_not_trusted(call, monkeypatch, caplog):
    monkeypatch.setattr(vapi, "SETTLING_SECONDS", 1e-9)
    monkeypatch.setattr(vapi, "SPEEDS", (1e9, 2e9))
    call.event("status-update", status="in-progress")
    call.speak(CALM, "Send it.")
    assert "Not done" in call.tool()["result"] and "do not fit --vapi-audio" in caplog.text


@pytest.mark.parametrize(("rate", "fits"), [(8000, False), (16_000, True), (24_000, False), (32_000, False)])
def test_each_other_usual_rate_shows_in_the_speed(rate, fits, monkeypatch):
    stream, start = vapi.ListeningStream(RawFormat(16_000, 2, 0)), time.monotonic()
    for tick in range(300):
        monkeypatch.setattr(
            vapi, "time", type("Clock", (), {"monotonic": lambda tick=tick: start + tick / 50})
        )
        items = stream.read(bytes(4 * rate // 50))
    assert (len(items) == 1) == fits


def test_vapi_gets_the_note_and_a_line_for_a_silent_caller_and_the_handover(call, monkeypatch):
    def sent(type):
        return [got.body for got in call.control.got if got.body["type"] == type]

    monkeypatch.setattr("heedful.call.runner.SILENCE_SECONDS", 0.3)
    call.event("status-update", status="in-progress")
    call.speak(AFRAID, "Send it.")
    (note,) = until(lambda: sent("add-message"))
    assert note["message"]["role"] == "system" and note["triggerResponseEnabled"] is False
    call.says("assistant", call.tool()["message"]["content"])
    assert until(lambda: sent("say"))[0]["content"].startswith("Please say yes or no.")
    call.says("user", "I want to talk to a person.")
    until(lambda: sent("say")[-1]["content"] == banking().handover)


@pytest.mark.parametrize("call", [{"allowed_hosts": ("*.vapi.ai", "127.0.0.1:1")}], indirect=True)
def test_an_address_that_the_operator_has_not_allowed_is_never_used(call, caplog):
    call.event("status-update", status="in-progress")
    assert "Not done" in call.tool()["result"] and "--allow-host" in caplog.text
    with Twilio(call.http.base_url.netloc.decode(), id="v1") as fork:
        fork.opened().say(AFRAID, 1.2).arrived()
        call.says("user", "Send it.")
        assert "Shall I go ahead?" in call.tool()["result"]
    assert call.listening.joined.empty() and not call.control.got


def test_a_redirect_of_the_listening_socket_is_not_followed(call, caplog):
    def redirect(connection, _):
        response = connection.respond(HTTPStatus.FOUND, "")
        response.headers["Location"] = call.listening.url
        return response

    with ListeningSocket(process_request=redirect) as first:
        call.call["monitor"]["listenUrl"] = first.url
        call.event("status-update", status="in-progress")
    assert call.listening.joined.empty() and "listening socket failed" in caplog.text


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("wss://phone-call-websocket.aws.vapi.ai/7420/listen", True),
        ("WSS://A.VAPI.AI:443", True),
        ("ws://localhost:9000/a", True),
        ("ws://localhost:9001/a", False),
        ("https://a.vapi.ai/", False),
        ("wss://notvapi.ai/", False),
        ("wss://a.vapi.ai.example.com/", False),
        ("wss://a.vapi.ai@example.com/", False),
        ("wss://example.com\\.vapi.ai/", False),
        ("wss://example.com#.vapi.ai/", False),
        ("wss://a.vapi.ai/\n", False),
    ],
)
def test_only_a_plain_address_on_an_allowed_host_counts(url, allowed):
    assert Settings(banking(), allowed_hosts=("*.vapi.ai", "localhost:9000")).allows(url, "ws") == allowed


def test_retell_is_joined_to_twilios_fork_and_gets_the_note_through_its_api():
    from retell import Retell
    from retell.lib.webhook_auth import symmetric

    def post(body):
        request = httpx.Request("POST", f"http://{address}/v1/tools/retell", json=body)
        request.headers["x-retell-signature"] = symmetric["sign"](request.content.decode(), "key")
        with httpx.Client(verify=False, timeout=60) as http:
            return http.send(request).json()

    with recorder() as api:
        settings = {"retell_api": api.url, "tools_url": api.url, "vendor_secrets": {"retell": "key"}}
        with serving(banking(), words="host", **settings) as address, Twilio(address, id=CARRIER_ID) as fork:
            fork.opened().say(AFRAID, 2.0).arrived()
            until(lambda: fork.ask("turns").json())
            post({"event": "transcript_updated", "call": retell_call([("user", "Send it.")])})
            (ours,) = until(lambda: api.got)
            assert "Shall I go ahead?" in post(retell_tool({"amount": 20}, [("user", "Send it.")]))["result"]
        Retell(api_key="key", base_url=api.url).call.update_live("r1", **ours.body)
        ours, theirs = ((got.path, got.headers["authorization"], got.body) for got in api.got)
        assert ours == theirs
