"""Voices at an endpoint: the Speech API, and OpenAI's Realtime API in its place."""

import base64
import json
import re
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from endpoint import endpoint
from live_models import live_model
from realtime_model import CLIENT_EVENT, SERVER_EVENT
from websockets import ConnectionClosed

from heedful.errors import ProviderError
from heedful.providers import speech
from heedful.providers.speech import Delivery, RemoteVoice

MODEL, TEXT, GENTLY = "gpt-realtime-2.1-mini", "Shall I send $8.40?", Delivery(instruction="Gently.")
ONE_SECOND = base64.b64encode((8000 * np.sin(np.arange(24_000) / 5)).astype("<i2").tobytes()).decode()


def test_a_compatible_server_needs_no_model_and_hears_nothing_of_openais_plans(caplog):
    with endpoint() as server:
        assert RemoteVoice(server.url).say(TEXT, GENTLY).seconds > 0
        server.sounds.append(404)
        with pytest.raises(ProviderError, match=r"status 404$"):
            RemoteVoice(server.url, "VibeVoice-Realtime").say(TEXT, GENTLY)
    assert server.spoken[0]["model"] == "gpt-4o-mini-tts" and not caplog.text


def test_openais_own_speech_api_gets_a_warning_and_its_refusal_says_what_to_do(caplog, monkeypatch):
    RemoteVoice("https://api.openai.com/v1", MODEL)  # making a voice connects to nothing
    assert not caplog.text
    RemoteVoice("https://api.openai.com/v1")
    assert "6 January 2027" in caplog.text
    monkeypatch.setattr(speech, "_OPENAI", re.compile("127.0.0.1"))
    with endpoint() as server:
        voice = RemoteVoice(server.url)
        assert voice.say(TEXT, GENTLY).seconds > 0
        server.sounds.append(404)
        with pytest.raises(ProviderError, match=f"--speech-model {MODEL}"):
            voice.say(TEXT, GENTLY)


@contextmanager
def reading(said, status="completed", **options):
    """A Realtime model that says `said`, or never answers. Gives its URL, and the requests."""
    requests = []

    def handle(socket):
        def send(**event):
            SERVER_EVENT.validate_python(event := {"event_id": "e", **event})
            socket.send(json.dumps(event))

        with suppress(ConnectionClosed):
            for text in socket:
                requests.append(CLIENT_EVENT.validate_json(text).response)
                if said is None:
                    continue
                place = {"response_id": "r", "item_id": "i", "output_index": 0, "content_index": 0}
                send(type="response.output_audio.delta", delta=ONE_SECOND, **place)
                part = {"type": "output_audio", "transcript": said}
                item = {"type": "message", "role": "assistant", "content": [part]}
                send(type="response.done", response={"status": status, "output": [item]})

    with live_model("openai-realtime", None, instead=handle, **options) as (url, _, _):
        yield url, requests


def test_a_realtime_model_reads_the_text_in_the_voice_and_manner_asked_for():
    with reading("shall I send $8.40") as (url, requests):
        audio = RemoteVoice(url, MODEL, "marin").say(TEXT, GENTLY)
    (request,) = requests
    assert audio.seconds == pytest.approx(1 + GENTLY.pause_seconds, abs=0.02)
    assert (request.input[0].content[0].text, request.audio.output.voice) == (TEXT, "marin")
    assert request.instructions.endswith("Gently.")


@pytest.mark.parametrize(
    ("way", "message"),
    [
        ({"said": "Yes, please do."}, "did not say the words"),
        ({"said": "Shall I send $840?"}, "did not say the words"),
        ({"said": TEXT, "status": "incomplete"}, "did not finish"),
        ({"said": TEXT, "handshake": lambda socket, _: socket.respond(401, "sk-secret")}, "status 401$"),
    ],
)
def test_a_realtime_model_that_does_not_say_exactly_the_text_has_failed(way, message):
    with reading(**way) as (url, _), pytest.raises(ProviderError, match=message):
        RemoteVoice(url, MODEL).say(TEXT, GENTLY)


def test_a_realtime_model_that_never_answers_is_given_up_on():
    with reading(None) as (url, _), pytest.raises(ProviderError):
        RemoteVoice(url, MODEL, timeout=0.1, retries=1).say(TEXT, GENTLY)
