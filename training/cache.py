"""Encoding is the slow step, so it runs on every core and its results are kept between runs."""

import hashlib
import pickle
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

from rich.progress import track

import heedful
from heedful.hearing import voice
from heedful.workers import cores

Job = TypeVar("Job")
Result = TypeVar("Result")

_PACKAGE, _TRAINING = Path(heedful.__file__).parent, Path(__file__).parent
# All that an example passes through. The code that fits the heads can change without encoding again.
_CODE = (
    *sorted((_PACKAGE / "audio").glob("*.py")),
    *(_PACKAGE / "hearing" / f"{name}.py" for name in ("deep", "pitch", "spectrum", "voice")),
    _PACKAGE / "measure" / "sounds.py",
    *(_TRAINING / f"{name}.py" for name in ("augment", "bursts", "corpus", "examples")),
    *(_TRAINING / f"{name}.py" for name in ("large", "lines", "others", "speech")),
)


class Cache:
    """Results are tied to the code, the encoder and the data that made them."""

    def __init__(self, folder: Path, speech: Path) -> None:
        self._folder, self._digest = folder, hashlib.sha256()
        for file in (*_CODE, voice.ENCODER, voice.ENCODER.with_suffix(".data"), speech / "manifest.csv"):
            self._digest.update(file.read_bytes())
        for file in sorted(
            each for part in ("train", "augment") for each in (speech / part).resolve().rglob("*")
        ):
            if file.is_file():
                self._digest.update(file.read_bytes())

    def file(self, name: str) -> Path:
        return self._folder / f"{name}-{self._digest.hexdigest()[:12]}.pickle"

    def get(self, name: str, work: Callable[[Job], list[Result]], jobs: Sequence[Job]) -> list[Result]:
        if (file := self.file(name)).exists():
            return pickle.loads(file.read_bytes())
        results = in_parallel(name, work, jobs)
        self._folder.mkdir(parents=True, exist_ok=True)
        (partial := file.with_suffix(".partial")).write_bytes(pickle.dumps(results))
        partial.replace(file)
        return results


def in_parallel(name: str, work: Callable[[Job], list[Result]], jobs: Sequence[Job]) -> list[Result]:
    with ProcessPoolExecutor(cores(), initializer=_use_encoder, initargs=(voice.ENCODER,)) as pool:
        done = track(pool.map(work, jobs, chunksize=1 + len(jobs) // 500), f"Encoding {name}", len(jobs))
        return [each for results in done for each in results]


def _use_encoder(encoder: Path) -> None:
    """A worker that is spawned, and not forked, would use the shipped one."""
    voice.ENCODER = encoder
