"""Words, by faster-whisper. The recogniser is fetched on first use and cached."""

import os
import threading
from functools import cache
from pathlib import Path
from typing import Any

from heedful import hub
from heedful.errors import ModelError, one_line
from heedful.hearing.convert import FILES, convert
from heedful.records import RATE, Floats
from heedful.workers import cores

DEFAULT_RECOGNISER = "base"

_REVISIONS = {
    "tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "tiny.en": "87c7102498dcde7456f24cfd30239ca606ed9063",
    "base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "base.en": "911407f4214e0e1d82085af863093ec0b66f9cd6",
    "small": "973afd24965f72e36ca33b3055d56a652f456b4d",
    "small.en": "e8727524f962ee844a7319d92be39ac1bd25655a",
    "medium": "abdf7c39ab9d0397620ccaea8974cc764cd0953e",
    "medium.en": "2e98eb6279edf5095af0c8dedb36bdec0acd172b",
    "large-v3-turbo": "41f01f3fe87f28c78e2fbf8b568835947dd65ed9",
}
SIZES = tuple(_REVISIONS)

_TOKENS_PER_SECOND = 12  # more than anyone says; it cuts short a decoder that is repeating itself
_loading = threading.Lock()


def transcribe(samples: Floats, recogniser: str, language: str | None, expect: str | None = None) -> str:
    """Give it speech only: on silence or noise, Whisper makes words up. It leans to the words in `expect`."""
    require_language(recogniser, language)
    segments, _ = load(recogniser).transcribe(
        samples,
        language=language,
        initial_prompt=expect,
        beam_size=1,
        temperature=0,
        without_timestamps=True,
        condition_on_previous_text=False,
        max_new_tokens=min(16 + _TOKENS_PER_SECOND * len(samples) // RATE, 400),
    )
    return " ".join(segment.text.strip() for segment in segments).strip()


def require_language(recogniser: str, language: str | None) -> None:
    """Also loads the recogniser, so that a fault of either shows now."""
    if language not in (None, *load(recogniser).supported_languages):
        raise ModelError(f"the recogniser does not know the language {language!r}: use a code such as 'en'")


def load(recogniser: str) -> Any:
    """A Whisper size, or a CTranslate2 model by folder or hub name. Loaded once a process."""
    with _loading:
        return _load(recogniser)


@cache
def _load(recogniser: str) -> Any:
    from faster_whisper import WhisperModel

    source = str(fetch(recogniser)) if recogniser in SIZES else recogniser
    try:
        threads = int(os.environ.get("OMP_NUM_THREADS") or min(cores(), 4))
        return WhisperModel(source, device="cpu", compute_type="int8", cpu_threads=threads)
    except Exception as error:  # the hub and CTranslate2 raise many unrelated types
        raise ModelError(f"cannot load the recogniser {recogniser!r}: {one_line(error)[:200]}") from error


def needs_fetching(recogniser: str) -> bool:
    return recogniser in SIZES and not (hub.cache_folder() / f"whisper-{recogniser}").is_dir()


def fetch(size: str) -> Path:
    """The folder of a converted Whisper model; downloads and converts it the first time."""
    return hub.built(f"whisper-{size}", lambda folder: convert(download_checkpoint(size), folder))


def download_checkpoint(size: str) -> Path:
    advice = (
        "Run `heedful download` with a network, or go by the voice alone: --no-words, or text='' in Python"
    )
    return hub.download(f"openai/whisper-{size}", FILES, _REVISIONS[size], advice)[0].parent
