"""Encoding is the slow step, so it runs on every core and its results are kept between runs."""

import hashlib
import pickle
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

from rich.progress import track

from heedful.hearing import voice

Job = TypeVar("Job")
Result = TypeVar("Result")


def cached(folder: Path, name: str, work: Callable[[Job], list[Result]], jobs: list[Job]) -> list[Result]:
    """Results are tied to the encoder. After changing examples or preprocessing, delete the folder."""
    encoder = voice.ENCODER.read_bytes() + voice.ENCODER_WEIGHTS.read_bytes()
    file = folder / f"{name}-{hashlib.sha256(encoder).hexdigest()[:8]}.pickle"
    if file.exists():
        return pickle.loads(file.read_bytes())
    results = in_parallel(name, work, jobs)
    folder.mkdir(parents=True, exist_ok=True)
    file.write_bytes(pickle.dumps(results))
    return results


def in_parallel(name: str, work: Callable[[Job], list[Result]], jobs: list[Job]) -> list[Result]:
    with ProcessPoolExecutor() as pool:
        done = track(pool.map(work, jobs, chunksize=1 + len(jobs) // 500), f"Encoding {name}", len(jobs))
        return [each for results in done for each in results]
