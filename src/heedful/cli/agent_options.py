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

Llm = Annotated[str | None, typer.Option(metavar="URL", help="An OpenAI-compatible API, with its /v1.")]
Model = Annotated[str | None, typer.Option(help="At --llm; without it, 135M, 360M or 1.7B, embedded.")]
Speech = Annotated[str | None, typer.Option(metavar="URL", help="An OpenAI-compatible speech API.")]
SpeechModel = Annotated[str, typer.Option(help="At --speech. At OpenAI, use gpt-realtime-2.1-mini.")]
VoiceName = Annotated[str | None, typer.Option(help="At --speech; without it, a Piper voice's name or file.")]
Timeout = Annotated[float, typer.Option(min=0.1, max=3600, help="Seconds, for each request to a model.")]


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
