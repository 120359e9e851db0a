"""How long a whole `hear` takes, beside transcribing the same turn and beside a typical emotion encoder."""

import importlib.util
import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from heedful.call import Call
from heedful.errors import ModelError, one_line
from heedful.hearing import words
from heedful.measure.manifest import read_audio
from heedful.records import Record

TURN = Path(__file__).parent / "turn.wav"  # five seconds of synthetic speech, with no pause to trim
WAV2VEC2 = "facebook/wav2vec2-base-960h"

Job = Callable[[], object]


class Timing(Record):
    name: str
    runs: int
    p50_ms: float
    p99_ms: float
    turns_per_core_second: float  # from processor time, so that extra threads earn nothing
    memory_mb: float  # resident, in a process that has loaded and run only this
    times_slower: float = 1.0  # than heedful, at p50


def compare(turn: Path, runs: int) -> Iterator[Timing]:
    read_audio(turn)  # fail here, where the error can be shown
    words.fetch("base")
    ours = _alone("heedful", _hear, turn, runs)
    yield ours
    baselines = {"faster-whisper base": _transcribe}
    if all(importlib.util.find_spec(package) for package in ("torch", "transformers")):
        baselines["wav2vec2-base"] = _encode
    for name, prepare in baselines.items():
        timing = _alone(name, prepare, turn, max(runs // 10, 2))
        yield timing.model_copy(update={"times_slower": round(timing.p50_ms / ours.p50_ms, 1)})


def _alone(name: str, prepare: Callable[[Path], Job], turn: Path, runs: int) -> Timing:
    """In a new process, so that no contender pays for another's memory or threads."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_time, name, prepare, turn, runs).result()


def _time(name: str, prepare: Callable[[Path], Job], turn: Path, runs: int) -> Timing:
    job = prepare(turn)
    job()
    seconds, processor_start = [], time.process_time()
    for _ in range(runs):
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    p50, p99 = (1000 * np.percentile(seconds, [50, 99])).round(1)
    return Timing(
        name=name,
        runs=runs,
        p50_ms=p50,
        p99_ms=p99,
        turns_per_core_second=round(runs / (time.process_time() - processor_start), 2),
        memory_mb=round(psutil.Process().memory_info().rss / 1e6),
    )


def _hear(turn: Path) -> Job:
    return lambda: Call("banking").hear(turn, text="")


def _transcribe(turn: Path) -> Job:
    """Stock settings, but for the language: detecting it would slow the baseline further."""
    import ctranslate2
    from faster_whisper import WhisperModel

    ctranslate2.set_log_level(40)  # errors only
    model = WhisperModel(str(words.fetch("base")), device="cpu")
    return lambda: list(model.transcribe(str(turn), language="en")[0])


def _encode(turn: Path) -> Job:
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model = transformers.Wav2Vec2Model.from_pretrained(WAV2VEC2).eval()
    except OSError as error:
        raise ModelError(f"cannot fetch {WAV2VEC2}: {one_line(error)[:200]}") from error
    return partial(torch.inference_mode()(model), torch.from_numpy(read_audio(turn))[None])
