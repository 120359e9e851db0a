"""The second listen: the middle layers of a large Whisper encoder, for the stretch that may be fear."""

import threading
from functools import cache, partial
from pathlib import Path
from typing import Any

from heedful import hub
from heedful.audio.runtime import has_gpu, session
from heedful.errors import ModelError
from heedful.hearing import pitch, voice
from heedful.hearing.spectrum import analyse
from heedful.records import Floats

REPOSITORY, REVISION = "openai/whisper-large-v3-turbo", "41f01f3fe87f28c78e2fbf8b568835947dd65ed9"
LAYERS, BANDS = (14, 16), 128

_loading = threading.Lock()


def features(samples: Floats) -> Floats | None:
    """The mean over the steps that have a pitch. None for silence."""
    if not (spectrum := analyse(samples, BANDS)):
        return None
    return voice.encode(spectrum, pitch.track(spectrum), load()).mean()[1]


def load() -> Any:
    """Fetches 1.6 GB and converts it the first time. Loaded once a process."""
    with _loading:
        return _load()


@cache
def _load() -> Any:
    name = "-".join(["deep", *map(str, LAYERS), *["gpu"] * has_gpu()])
    return session(hub.built(name, partial(_build, quantised=not has_gpu())) / "encoder.onnx", large=True)


def _build(folder: Path, quantised: bool) -> None:
    try:
        from heedful.hearing.export import export
    except ModuleNotFoundError as error:
        raise ModelError("the deep hearing needs heedful's extra [deep]") from error
    advice = "Run `heedful download --hearing deep` with a network, or use the default hearing"
    (checkpoint,) = hub.download(REPOSITORY, ["model.safetensors"], REVISION, advice)
    export(checkpoint, LAYERS, "steps" if quantised else "none", folder / "encoder.onnx")
