"""Throughput and peak memory of `heedful scan --no-words`: `python -m heedful.measure.scan_speed SPEECH`.

With `--quick` it makes one shorter round, and leaves out the memory of large archives.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from heedful.audio.channels import load
from heedful.audio.decode import Recording
from heedful.audio.encode import wav
from heedful.audio.resample import resample
from heedful.records import RATE, Audio

RUNNERS = {"1 worker": "--workers=1", "2 workers": "--workers=2", "Ray": "--ray=local"}
FEW, MANY, QUICK = 6, 66, 24  # calls; the difference from FEW leaves out the start-up
ROUNDS = 3  # of every runner in turn, since a shared machine's speed drifts


def scan(calls: list[Path], count: int, runner: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        (archive := Path(folder, "archive")).mkdir()
        for number in range(count):
            (archive / f"{number}.wav").symlink_to(calls[number % len(calls)])
        options = ["--out", f"{folder}/out", "--policy", "banking", "--no-words", "--json", runner]
        process = psutil.Popen(
            [sys.executable, "-m", "heedful", "scan", archive, *options], stdout=subprocess.PIPE
        )
        peak = 0
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
            time.sleep(0.5)
        return json.load(process.stdout) | {"megabytes": peak / 1e6}


def rates(calls: list[Path], runner: str, most: int) -> tuple[float, float]:
    """Times real time: steady, and with the start-up."""
    few, many = (scan(calls, count, runner) for count in (FEW, most))
    steady = (many["audio_seconds"] - few["audio_seconds"]) / (many["seconds"] - few["seconds"])
    return steady, many["audio_seconds"] / many["seconds"]


def spread(values: tuple[float, ...]) -> str:
    return f"{statistics.median(values):.0f} ({min(values):.0f}-{max(values):.0f})"


def telephone_file(source: Path, target: Path, seconds: float | None = None) -> Path:
    samples = load(Recording(source), channel=0)[: seconds and int(seconds * RATE)]
    target.write_bytes(wav(Audio(resample(samples, RATE, 8000), 8000)))
    return target


if __name__ == "__main__":
    speech, quick = Path(sys.argv[1]), "--quick" in sys.argv[2:]
    most, repeats = (QUICK, 1) if quick else (MANY, ROUNDS)
    with tempfile.TemporaryDirectory() as scratch:
        sources = sorted(speech.glob("check/calls/*.flac"))
        calls = [telephone_file(file, Path(scratch, f"{file.stem}.wav")) for file in sources]
        rounds = [[rates(calls, runner, most) for runner in RUNNERS.values()] for _ in range(repeats)]
        for name, runs in zip(RUNNERS, zip(*rounds, strict=True), strict=True):
            steady, overall = map(spread, zip(*runs, strict=True))
            print(f"{name}: {steady} times real time; {overall} with the start-up", flush=True)

        turn = telephone_file(speech / "train/cremad/1005_TIE_NEU_XX.opus", Path(scratch, "turn.wav"), 2)
        for count in () if quick else (1000, 10_000):
            result = scan([turn], count, RUNNERS["2 workers"])
            print(
                f"{count} files: {result['megabytes']:.0f} MB in all, {result['seconds']:.0f} s", flush=True
            )
