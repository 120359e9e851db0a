"""Time and peak memory of hearing long calls, on Linux: `python -m heedful.measure.long_recording SPEECH`."""

import os
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path

from heedful.audio.channels import load
from heedful.audio.decode import Recording
from heedful.audio.encode import pcm16
from heedful.records import RATE

if __name__ == "__main__":
    call = load(Recording(Path(sys.argv[1]) / "check/calls/SNG0072.flac"), channel=0)
    minute = pcm16(call[: 60 * RATE])
    for minutes in (15, 120):
        with tempfile.NamedTemporaryFile(suffix=".wav") as file:
            with wave.open(file.name, "wb") as recording:
                recording.setparams((1, 2, RATE, 0, "NONE", ""))
                for _ in range(minutes):
                    recording.writeframes(minute)
            start = time.perf_counter()
            command = [sys.executable, "-m", "heedful", "hear", file.name, "--no-words", "--policy=banking"]
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
            seconds = time.perf_counter() - start
        print(f"{minutes} minutes: {seconds:.1f} s, {usage.ru_maxrss / 1000:.0f} MB, exit status {status}")
