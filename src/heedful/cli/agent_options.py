"""The options that choose an LLM and a voice."""

from typing import TYPE_CHECKING, Annotated

import typer

from heedful.cli.common import checked_url
from heedful.errors import HeedfulError
from heedful.providers import SPEECH_MODEL as SPEECH_MODEL

if TYPE_CHECKING:
    from heedful.providers.llm import LLM
    from heedful.providers.speech import Voice

TIMEOUT = 30.0

Llm = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        help="An OpenAI-compatible chat API for heedful's own agent, including its /v1. The key is read "
        "from HEEDFUL_LLM_KEY. By default, a small LLM runs on this machine.",
    ),
]
Model = Annotated[
    str | None,
    typer.Option(
        help="The name of the model to use at --llm. Without --llm, it is the size of the local LLM: "
        "135M, 360M or 1.7B (the default)."
    ),
]
Speech = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        help="An OpenAI-compatible text-to-speech API, including its /v1. The key is read from "
        "HEEDFUL_SPEECH_KEY. By default, speech is made on this machine, by the Piper synthesiser.",
    ),
]
SpeechModel = Annotated[
    str,
    typer.Option(
        help="The name of the model to use at --speech. If that is OpenAI, use gpt-realtime-2.1-mini."
    ),
]
VoiceName = Annotated[
    str | None,
    typer.Option(
        help="The name of the voice to use at --speech, where the default is alloy. "
        "Without --speech, it is the name or file of a Piper voice."
    ),
]
Timeout = Annotated[
    float, typer.Option(min=0.1, max=3600, help="How many seconds to wait for the LLM or the speech API.")
]


def make_llm(url: str | None, model: str | None, timeout: float = TIMEOUT) -> "LLM":
    from heedful.providers.embedded import DEFAULT_SIZE, EmbeddedLLM
    from heedful.providers.llm import RemoteLLM

    if url is None:
        return EmbeddedLLM(model or DEFAULT_SIZE, timeout)
    if model is None:
        raise HeedfulError("--llm needs --model NAME")
    return RemoteLLM(checked_url(url, "--llm"), model, timeout)


def make_voice(url: str | None, model: str, name: str | None, timeout: float = TIMEOUT) -> "Voice":
    from heedful.providers.speech import DEFAULT_VOICE, PiperVoice, RemoteVoice

    if url is None:
        return PiperVoice(name or DEFAULT_VOICE)
    return RemoteVoice(checked_url(url, "--speech"), model, name or "alloy", timeout)
