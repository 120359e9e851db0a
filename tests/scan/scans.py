"""Running a scan of real recordings, and reading what it wrote."""

import base64
import io
import signal
import subprocess
import sys
import wave
from contextlib import contextmanager, nullcontext

import httpx
import numpy as np
import pandas as pd
from support import AFRAID, CALM, RATE, joined, saved, until

from heedful import Policy
from heedful.hearing import heads
from heedful.scan import worker
from heedful.scan.folder import Folder
from heedful.scan.run import run

OPTIONS = ("--policy", "banking", "--no-words")
ODD = "=<img src=x> & caf\u00e9.wav"


def scan(archive, out, policy="banking", done=None, restart=False):
    """In this process, which spares starting a command and its workers."""
    wanted = worker.Scan(
        source=Folder(str(archive)).address, policy=Policy.load(policy), model=heads.load().version
    )

    def runner(work, batches):
        yield from map(work, batches)

    outcome, found = run(
        wanted, Folder(str(out)), runner, lambda _: nullcontext(lambda _: None), done, restart
    )
    return found or outcome


def turns(out):
    return pd.read_parquet(out / "turns").sort_values(["file", "start"])


def copies(folder, count):
    """An archive of calls with two turns each."""
    folder.mkdir()
    call = saved(joined(CALM, 2.0, AFRAID).samples)
    for number in range(count):
        (folder / f"{number}.wav").write_bytes(call)
    return folder


def assert_each_once(out, calls):
    assert turns(out).groupby("file").size().tolist() == [2] * calls
    assert len(pd.read_parquet(out / "calls")) == calls


def interruptible():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job inherits it ignored


@contextmanager
def scanning(archive, out, *options):
    """A scan that has saved something, and has more to do."""
    command = [sys.executable, "-m", "heedful", "scan", archive, "--out", out, *OPTIONS, *options]
    before = set(out.glob("calls/*.parquet"))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes, start_new_session=True, preexec_fn=interruptible) as process:
        try:
            until(lambda: set(out.glob("calls/*.parquet")) - before or process.poll() is not None, 120)
            yield process
        finally:
            process.kill()


def pitch_of_the_turn(url, file):
    moment = httpx.get(f"{url}/moment", params={"file": file}, timeout=60).json()
    with wave.open(io.BytesIO(base64.b64decode(moment["sound"]))) as sound:
        sound.setpos(round((moment["turn"]["start"] - moment["sound_start"]) * RATE))
        second = np.frombuffer(sound.readframes(RATE), "<i2")
    return np.abs(np.fft.rfft(second)).argmax()
