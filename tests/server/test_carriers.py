"""Carriers' streams on a real server, and the examples in their docs."""

import asyncio
import json
import random
import re
import socket
import time
from types import SimpleNamespace
from xml.etree.ElementTree import canonicalize

import jwt
import pytest
from carrier_lines import Asterisk, Plivo, Telnyx, Twilio, Vonage, packet, shared_server
from patient import http
from phone import TOOL, pcm
from plivo import plivoxml
from plivo.utils.signature_v3 import construct_get_url, get_signature_v3
from plivo_stream import types as plivo_types
from rig import banking
from support import AFRAID, CALM, ROOT, free_port, serving, until
from twilio.request_validator import RequestValidator
from twilio.twiml.voice_response import VoiceResponse
from vonage_jwt import verify_signature
from vonage_voice import CreateCallRequest
from websockets.sync.client import connect

from heedful.errors import HeedfulError
from heedful.server import audiosocket, carrier_call
from heedful.server.app import create_app
from heedful.server.settings import Settings

HOST, SECRET, KEY, LOST = "heedful.example.com", "s" * 32, "callkey", "some audio was lost"
URL = f"wss://{HOST}/v1/calls"


def coded(carrier, codec, encoding, rate):
    return type(carrier.__name__, (carrier,), {"codec": codec, "encoding": encoding, "rate": rate})


def examples(page, kind):
    return re.findall(rf"```{kind}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


# What is heard


@pytest.mark.parametrize(
    "carrier",
    [
        Twilio,
        coded(Telnyx, "L16", "s16le", 16_000),
        coded(Plivo, "audio/x-l16", "s16le", 8000),
        coded(Vonage, None, "s16le", 24_000),
    ],
)
def test_a_calm_caller_is_allowed_and_the_carrier_is_sent_nothing(carrier):
    with carrier() as call:
        call.opened().send(*call.frames(CALM, 1.1)).arrived().ask("transcript", text="Send it.")
        assert call.check()["decision"] == "allow"
        assert len(call.ask("turns").json()) == 1
        call.socket.close()
        assert call.closed() == (1000, "")
    until(lambda: call.ask("check", tool=TOOL).status_code == 404)


def test_the_agents_track_is_not_heard_and_its_numbers_are_no_loss():
    with Twilio() as call:
        call.opened()
        for caller, agent in zip(call.pieces([CALM, 1.1], 20), call.pieces([AFRAID, 4.0], 20), strict=False):
            call.send(call.media(agent, 0, "outbound"), call.media(caller, 20))
        call.arrived().ask("transcript", text="Send it.")
        assert call.check()["decision"] == "allow"
        assert call.send({"event": "mark"}, {"event": "stop"}).closed() == (1000, "")


def test_frames_out_of_order_are_heard_as_if_they_were_not():
    heard = []
    for spread in (0, 8):
        with Telnyx() as call:
            frames, draw = call.frames(CALM, 1.1), random.Random(0)
            frames.sort(key=lambda frame: int(frame["media"]["chunk"]) + draw.uniform(0, spread))
            call.opened().send(*frames, *frames[-spread:][:spread]).arrived().ask(
                "transcript", text="Send it."
            )
            assert call.check()["decision"] == "allow"
            heard.append(call.ask("turns").json())
    assert heard[0] == heard[1]


def test_a_check_does_not_run_ahead_of_frames_that_wait_for_an_earlier_one():
    with Telnyx() as call:
        call.opened().say(CALM, 1.2).arrived().ask("transcript", text="Send it.")
        assert call.check()["decision"] == "allow"
        _, *waiting = call.frames(0.02) + call.frames(AFRAID, 1.5, milliseconds=500)
        call.send(*waiting).arrived()
        assert len(call.ask("turns").json()) == 1
        verdict = call.ask("check", tool=TOOL).json()
        assert (verdict["decision"], verdict["cues"][0]) == ("check", "fear")


def test_samples_in_the_other_byte_order_are_held():
    with coded(Telnyx, "L16", "s16be", 16_000)() as call:
        call.opened().say(CALM, 1.2).arrived().ask("transcript", text="Send it.")
        assert call.check()["decision"] == "check"


@pytest.mark.parametrize("carrier", [Telnyx, Vonage])
def test_an_unknown_event_is_lost_audio(carrier, caplog):
    with carrier() as call:
        assert call.opened().send({"event": "error"}).check()["reason"] == LOST
    assert "the event 'error'" in caplog.text


def test_a_stream_that_has_stalled_is_lost_audio(monkeypatch):
    with Vonage() as call:
        call.opened().say(CALM, 1.2).arrived().ask("transcript", text="Send it.")
        assert call.check()["decision"] == "allow"
        monkeypatch.setattr(carrier_call, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 61))
        assert call.check()["reason"] == LOST


def test_a_call_that_comes_back_after_a_dropped_connection_has_lost_audio():
    with Twilio() as call:
        with Twilio(id=call.opened().id) as twin:
            assert "already open" in twin.closed()[1]
        call.socket.socket.shutdown(socket.SHUT_RDWR)
    until(lambda: call.ask("turns").status_code == 404)
    with Twilio(id=call.id) as again:
        assert again.opened().check()["reason"] == LOST


@pytest.mark.parametrize("carrier", [Twilio, Telnyx, Plivo, Vonage])
def test_the_language_comes_with_the_stream(carrier):
    with carrier(language="es", other="1") as call:
        assert "¿" in call.opened().check()["say"]


# What is refused


def start(**fields):
    return {"event": "start", "start": fields}


def media(**changes):
    return {
        "event": "media",
        "media": {"track": "inbound", "chunk": 1, "timestamp": 0, "payload": ""} | changes,
    }


MULAW = {"encoding": "PCMU", "sample_rate": 8000}
GOOD = start(call_control_id="refused", media_format=MULAW)
VONAGE = {"event": "websocket:connected", "content-type": "audio/l16;rate=8000"}
REFUSED = [
    ([start(call_sid="exotel", media_format=MULAW)], "does not start as"),
    ([{"event": "connected"}, media()], "does not start as"),
    ([start(callSid="CA1")], "mediaFormat"),
    ([start(callSid="", mediaFormat=MULAW)], "callSid"),
    ([start(callId="1", mediaFormat=MULAW, tracks=["outbound"])], "no inbound track"),
    ([start(call_control_id="1", media_format=MULAW | {"encoding": "AMR-WB"})], "ask for PCMU"),
    ([start(call_control_id="1", media_format=MULAW | {"channels": 2})], "channels"),
    ([start(call_control_id="1", media_format=MULAW | {"sample_rate": 0})], "sample rate"),
    ([start(callSid="CA1", mediaFormat=MULAW, customParameters={"language": "?"})], "language"),
    ([GOOD, GOOD], "started twice"),
    ([GOOD, "{"], "JSON"),
    ([GOOD, b"\0\0"], "binary"),
    ([GOOD, {"type": "release"}], "event"),
    ([GOOD, media(track="é" * 200)], "track"),
    ([GOOD, media(timestamp="NaN")], "timestamp"),
    ([GOOD, media(payload="A" * 2**18)], "limit"),
    ([VONAGE], "call_id"),
    ([VONAGE | {"call_id": "1", "content-type": "audio/opus"}], "content-type"),
]


@pytest.mark.parametrize(("messages", "cause"), REFUSED, ids=range(len(REFUSED)))
def test_a_stream_that_is_not_understood_is_closed_with_the_cause(messages, cause, caplog):
    call = Twilio()
    call.opening = lambda: messages
    with call:
        code, reason = call.closed()
    assert code == 1008 and cause in reason and reason in caplog.text


@pytest.mark.parametrize(
    ("packets", "cause"),
    [(packet(0xFF, b"\x02"), "error 0x02"), (packet(0x42), "kind 0x42"), (packet(0x10, b"odd"), "3 bytes")],
)
def test_an_audiosocket_packet_that_is_not_understood_ends_the_call(packets, cause, caplog):
    with Asterisk() as call:
        call.opened().send(packets).closed()
        assert cause in caplog.text and call.ask("check", tool=TOOL).status_code == 404


def test_audiosocket_must_begin_with_the_calls_id(caplog):
    call = Asterisk()
    call.opening = lambda: [packet(0x10, bytes(16))]
    with call:
        call.closed()
    assert "UUID" in caplog.text


def test_audiosocket_calls_count_towards_the_limit_and_end_with_the_server(caplog):
    port = free_port()
    with serving(max_calls=1, audiosocket=("127.0.0.1", port)) as address:
        first = Asterisk(address, port=port).__enter__().opened()
        with Asterisk(address, port=port) as second:
            second.closed()
        assert "limit of 1 calls" in caplog.text
        assert "heedful_calls 1.0" in http.get(f"http://{address}/metrics").text
    first.closed()
    first.close()


def test_a_port_that_is_taken_stops_the_server_from_starting():
    async def start_up(app):
        async with audiosocket.lifespan(app):
            pass

    with socket.create_server(("127.0.0.1", 0)) as taken:
        app = create_app(Settings(banking(), words="off", audiosocket=taken.getsockname()))
        with pytest.raises(HeedfulError, match=r"--audiosocket cannot listen on 127.0.0.1:\d+: .*in use"):
            asyncio.run(start_up(app))


# Keys and signatures


@pytest.fixture(scope="module")
def keyed():
    with serving(key="fullkey", call_key=KEY) as address:
        yield address


@pytest.fixture(scope="module")
def signed():
    secrets = dict.fromkeys(["twilio", "plivo", "vonage"], SECRET)
    with serving(
        key="fullkey", call_key=KEY, vendor_secrets=secrets, public_url=f"https://{HOST}"
    ) as address:
        yield address


def admitted(carrier, address, headers=None, **given):
    with carrier(address, headers, agent_key=KEY, **given) as call:
        code, reason = call.send("{").closed()  # only a stream that was let in is read as far as this
    assert code == 1008 and re.search("JSON|is missing or wrong|--public-url", reason)
    return "JSON" in reason


@pytest.mark.parametrize("key", [KEY, "fullkey", "mistyped"])
def test_without_a_secret_a_stream_brings_a_key(keyed, key, caplog):
    ways = [
        admitted(Twilio, keyed, key=key),
        admitted(Plivo, keyed, language="en", key=key),
        admitted(Telnyx, keyed, {"x-telnyx-streaming-auth-token": key}),
    ]
    assert ways == [key != "mistyped"] * 3 and key not in caplog.text
    assert not admitted(Vonage, keyed) and admitted(Vonage, keyed, {"authorization": f"Bearer {KEY}"})


def twilio_signs(url=URL, secret=SECRET, algorithm=None):
    settings = {"X-Twilio-Webhooks-Signature-Settings": f"key=1,algorithm={algorithm}"} if algorithm else {}
    return {"X-Twilio-Signature": RequestValidator(secret).compute_signature(url, {}, algorithm), **settings}


def plivo_signs(url=f"http://{HOST}/v1/calls", secrets=(SECRET,), nonce="1234"):
    signatures = [get_signature_v3(each.encode(), construct_get_url(url, {}), "1234") for each in secrets]
    return {"X-Plivo-Signature-V3": b",".join(signatures).decode(), "X-Plivo-Signature-V3-Nonce": nonce}


def vonage_signs(secret=SECRET, age=0, algorithm="HS256"):
    claims = {"iss": "Vonage"} | ({} if age is None else {"iat": int(time.time()) - age})
    return {"Authorization": f"Bearer {jwt.encode(claims, secret, algorithm)}"}


def test_twilios_signature_stands_for_the_key(signed, keyed):
    right = [twilio_signs(), twilio_signs(f"{URL}/"), twilio_signs(f"wss://{HOST}:443/v1/calls")]
    assert all(admitted(Twilio, signed, each) for each in [*right, twilio_signs(algorithm="HMAC_SHA256")])
    wrong = [twilio_signs(secret="other"), twilio_signs(f"wss://{signed}/v1/calls"), plivo_signs(), None]
    assert not any(admitted(Twilio, signed, each, key=KEY) for each in wrong)
    assert not admitted(Twilio, keyed, twilio_signs()) and not admitted(Telnyx, signed, twilio_signs())
    with connect(f"ws://{signed}/v1/calls?rate=8000", proxy=None, additional_headers=twilio_signs()) as own:
        assert "key is missing" in own.recv(60)


def test_plivos_signature_stands_for_the_key(signed):
    right = [
        plivo_signs(),
        plivo_signs(f"http://{HOST}/v1/calls/websocket"),
        plivo_signs(secrets=["a", SECRET]),
    ]
    assert all(admitted(Plivo, signed, each) for each in right)
    wrong = [plivo_signs(secrets=["a"]), plivo_signs(nonce="1"), plivo_signs(f"http://{HOST}/answer"), None]
    assert not any(admitted(Plivo, signed, each, key=KEY) for each in wrong)


def test_vonages_token_is_checked_and_a_signed_address_needs_the_public_one():
    assert verify_signature(vonage_signs()["Authorization"].removeprefix("Bearer "), SECRET)
    with serving(vendor_secrets={"vonage": SECRET, "twilio": SECRET}) as address:
        assert admitted(Vonage, address, vonage_signs())
        wrong = [vonage_signs("o" * 32), vonage_signs(None, algorithm="none"), None]
        wrong += [vonage_signs(age=age) for age in (3600, -3600, None)]
        assert not any(admitted(Vonage, address, each) for each in wrong)
        assert not admitted(Twilio, address, twilio_signs(f"wss://{address}/v1/calls"))


def test_vonages_token_stands_for_the_key(signed):
    assert admitted(Vonage, signed, vonage_signs())


# The other ends, and the docs


def test_plivos_own_types_read_our_events():
    call = Plivo()
    plivo_types.StartEvent.model_validate(call.opening()[0])
    plivo_types.MediaEvent.model_validate(call.frames(0.02)[0])
    plivo_types.DtmfEvent.model_validate(call.key("1"))


@pytest.mark.parametrize("carrier", [Twilio, Telnyx, Plivo, Vonage])
def test_pipecat_finds_the_same_sound_and_keys_in_our_events(carrier):
    from pipecat.serializers import plivo, telnyx, twilio, vonage

    def quiet(kind, *names):
        return kind(*names, params=kind.InputParams(auto_hang_up=False))

    serializer = {
        Twilio: lambda: quiet(twilio.TwilioFrameSerializer, "MZ1"),
        Telnyx: lambda: quiet(telnyx.TelnyxFrameSerializer, "32DE", "PCMA", "PCMA"),
        Plivo: lambda: quiet(plivo.PlivoFrameSerializer, "8765"),
        Vonage: vonage.VonageFrameSerializer,
    }[carrier]()

    async def read(call):
        await serializer.setup(SimpleNamespace(audio_in_sample_rate=call.rate))
        events = [call.frames(CALM, milliseconds=1000)[0], call.key("1")]
        return [await serializer.deserialize(e if isinstance(e, bytes) else json.dumps(e)) for e in events]

    sound, key = asyncio.run(read(carrier()))
    assert (sound.num_frames, key.button.value) == (carrier.rate, "1")


def test_the_documented_xml_is_what_the_sdks_build():
    twilio = VoiceResponse()
    twilio.start().stream(url=URL, track="inbound_track").parameter(name="language", value="en")
    twilio.connect().stream(url="wss://agent.example.com/media")
    options = {
        "audioTrack": "inbound",
        "contentType": "audio/x-mulaw;rate=8000",
        "extraHeaders": "language=en",
    }
    plivo = plivoxml.ResponseElement().add(plivoxml.StreamElement(URL, **options))
    plivo.add(plivoxml.DialElement().add(plivoxml.UserElement("sip:agent@agent.example.com")))
    assert [canonicalize(each, strip_text=True) for each in examples("carriers.md", "xml")] == [
        canonicalize(each, strip_text=True) for each in (str(twilio), plivo.to_string())
    ]


def test_the_documented_requests_open_streams_that_are_let_in(keyed):
    telnyx, vonage = (json.loads(each.replace("KEY", KEY)) for each in examples("carriers.md", "json"))
    given = {each["name"]: each["value"] for each in telnyx["custom_parameters"]}
    token = {"x-telnyx-streaming-auth-token": telnyx["stream_auth_token"]}
    assert admitted(coded(Telnyx, telnyx["stream_codec"], "mulaw", 8000), keyed, token, **given)
    (endpoint,) = vonage["to"]
    named = {"from_": vonage["from"], "to": [endpoint | {"content_type": endpoint["content-type"]}]}
    built = CreateCallRequest(ncco=vonage["ncco"], **named)
    assert built.model_dump(mode="json", by_alias=True, exclude_none=True) == vonage
    assert telnyx["stream_url"] == endpoint["uri"] == URL
    assert admitted(Vonage, None, **endpoint["headers"], **{"content-type": endpoint["content-type"]})


def test_freeswitchs_documented_address_is_heard():
    url = (
        examples("asterisk.md", "text")[-1].split()[3].replace(f"wss://{HOST}", f"ws://{shared_server()[0]}")
    )
    with connect(url, proxy=None) as own:
        own.send(pcm(AFRAID, 1.1))
        assert [json.loads(own.recv(60))["type"] for _ in range(2)] == ["ready", "turn"]
        assert "fear" in Twilio(id="UUID").ask("turns").json()[0]["flags"]
