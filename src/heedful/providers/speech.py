"""Speech synthesis: Piper on this machine, or any OpenAI-compatible speech endpoint."""

import logging
import re
import threading
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

import numpy as np
import openai
import piper

from heedful import hub
from heedful.audio.channels import load
from heedful.audio.decode import Recording
from heedful.audio.resample import NOTHING, resample
from heedful.errors import ModelError, ProviderError, one_line
from heedful.providers import SPEECH_MODEL
from heedful.providers.endpoint import Endpoint
from heedful.records import RATE, Audio, Floats, Record

DEFAULT_VOICE = "en_US-ljspeech-medium"  # trained on public-domain speech

_REVISION = "787e2bde51f316fdd6727dbe37b765f37c766413"
_USUAL_RMS = 0.08  # -22 dB: 4 dB louder still leaves room for the peaks
_QUIET = 0.02  # of the peak
_ONE_AT_A_TIME = threading.Lock()  # each synthesis takes every core, and hundreds of megabytes
_OPENAI = re.compile(r"(?:\w+\.)?api\.openai\.com")  # with or without a region
_GONE = (400, 403, 404, 410)  # OpenAI has not said which it will send
_ENDING = (
    "OpenAI's Speech API and all its models end on 6 January 2027: "
    "use --speech-model gpt-realtime-2.1-mini, or in Python give RemoteVoice that model"
)

logger = logging.getLogger("heedful")


class Delivery(Record):
    """How to say something. Piper follows the numbers, and an endpoint follows the instruction."""

    instruction: str = ""
    rate: float = 1.0  # times the voice's own
    pitch_semitones: float = 0.0
    liveliness: float = 1.0  # times the voice's own variation
    pause_seconds: float = 0.2  # after a sentence
    level_db: float = 0.0


class Voice(Protocol):
    def say(self, text: str, delivery: Delivery) -> Audio:
        """Mono. Any failure, time-outs included, is a ProviderError."""


class PiperVoice:
    """A name in `rhasspy/piper-voices`, or a Piper model's file. Piper itself is GPL-3.0."""

    def __init__(self, name: str = DEFAULT_VOICE) -> None:
        with _ONE_AT_A_TIME:
            self._piper = _load(name)

    def say(self, text: str, delivery: Delivery) -> Audio:
        own = self._piper.config
        # Spoken longer and then played faster, it is higher at the same rate.
        faster = round(own.sample_rate * 2 ** (delivery.pitch_semitones / 12) / 50) * 50
        config = piper.SynthesisConfig(
            length_scale=own.length_scale * faster / own.sample_rate / delivery.rate,
            noise_scale=own.noise_scale * delivery.liveliness,
            noise_w_scale=own.noise_w_scale * delivery.liveliness / 2,  # in full, it would drown the rate
            normalize_audio=False,
        )
        pause = np.zeros(round(delivery.pause_seconds * own.sample_rate), np.float32)
        parts = [NOTHING]
        try:
            with _ONE_AT_A_TIME:
                chunks = list(self._piper.synthesize(text, config))
            for chunk in chunks:
                spoken = resample(_trimmed(chunk.audio_float_array), faster, own.sample_rate)
                parts += [_at_level(spoken, delivery.level_db), pause]
        except Exception as error:  # ONNX Runtime raises many unrelated types
            raise ProviderError(f"the voice failed: {one_line(error)[:200]}") from error
        return Audio(np.concatenate(parts), own.sample_rate)


class RemoteVoice:
    """`url` includes /v1. The key is HEEDFUL_SPEECH_KEY. A gpt-realtime model is reached on its socket."""

    def __init__(
        self, url: str, model: str = SPEECH_MODEL, name: str = "alloy", timeout: float = 30, retries: int = 0
    ) -> None:
        self._endpoint = Endpoint("the speech endpoint", url, "HEEDFUL_SPEECH_KEY", timeout, retries)
        self._model, self._name = model, name
        self._read: Callable[..., Floats] = self._synthesised
        self._ending = False
        if model.startswith("gpt-realtime"):
            from heedful.providers.realtime_speech import read_aloud

            self._read = partial(read_aloud, model=model, voice=name, timeout=timeout)
        elif _OPENAI.fullmatch(urlsplit(url).hostname or ""):  # other servers keep the API, and its names
            self._ending = True
            logger.warning("%s", _ENDING)

    def _synthesised(self, client: openai.OpenAI, text: str, manner: str) -> Floats:
        try:
            response = client.audio.speech.create(
                model=self._model, voice=self._name, input=text, instructions=manner, response_format="wav"
            )
        except openai.APIStatusError as error:
            if self._ending and (status := error.status_code) in _GONE:
                raise ProviderError(f"the speech endpoint answered with status {status}. {_ENDING}") from None
            raise
        return load(Recording(response.content), channel=0)

    def say(self, text: str, delivery: Delivery) -> Audio:
        samples = self._endpoint.ask(partial(self._read, text=text, manner=delivery.instruction))
        if not samples.any():
            raise ProviderError("the speech endpoint sent silence")
        pause = np.zeros(round(delivery.pause_seconds * RATE), np.float32)
        return Audio(np.concatenate([_at_level(_trimmed(samples), delivery.level_db), pause]), RATE)


class Mute:
    """For measuring what an agent says and does, not how it sounds."""

    def say(self, text: str, delivery: Delivery) -> Audio:
        return Audio([0.0], RATE)


@cache
def _load(name: str) -> Any:
    if not (model := Path(name)).is_file():
        locale, _, rest = name.partition("-")
        file = f"{locale[:2]}/{locale}/{rest.replace('-', '/')}/{name}.onnx"
        advice = f"Is {name!r} a Piper voice, such as {DEFAULT_VOICE}? Without a network, give a voice's file"
        model = hub.download("rhasspy/piper-voices", [file, f"{file}.json"], _REVISION, advice)[0]
    try:
        return piper.PiperVoice.load(model)
    except Exception as error:  # ONNX Runtime raises many unrelated types
        raise ModelError(f"cannot load the voice {name}: {one_line(error)[:200]}") from error


def _trimmed(samples: Floats) -> Floats:
    loud = np.flatnonzero(np.abs(samples) >= _QUIET * np.abs(samples).max())
    return samples[max(loud[0] - 200, 0) : loud[-1] + 800]


def _at_level(samples: Floats, level_db: float) -> Floats:
    gain = _USUAL_RMS * 10 ** (level_db / 20) / (samples.std() + 1e-9)
    return np.tanh(samples * np.float32(gain))  # rounds off the odd peak, where clipping would click
