"""Speech for the tests, ways of saving it, and the programs that they run."""

import csv
import io
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import av
import numpy as np
import pytest

from heedful import Audio
from heedful.audio.channels import load
from heedful.audio.decode import Recording

ROOT = Path(__file__).parents[2]
SPEECH = Path(os.environ.get("HEEDFUL_SPEECH") or ROOT.parent / "shared" / "speech")
WITHOUT_SPEECH = os.environ.get("HEEDFUL_SPEECH") == "none"
RATE = 16_000

# Synthetic voices, cut from the clips that ship. The first three are one speaker.
CALM, CALM_AGAIN, AFRAID, ORDER = "calm.wav", "calm-again.wav", "afraid.wav", "order.wav"
_CUTS = {
    CALM: ("clips/calm.wav", [(0.2, 2.45)]),  # "Yes, I authorized that transfer."
    CALM_AGAIN: ("clips/calm.wav", [(0.7, 2.45), (2.65, 3.6)]),  # "I authorized ... Please send it."
    # Whole, since by telephone either of its sentences alone is not taken for speech.
    AFRAID: ("clips/frightened.wav", [(0.2, 3.2)]),  # "Yes, I authorized the transfer. Please send it."
    ORDER: ("measure/turn.wav", [(0, 3.65)]),  # "I would like to move some money from my savings to ..."
}
_cut = tempfile.TemporaryDirectory()

# Real voices. CREMA-D test speakers; eight of ten listeners heard fear in REAL_AFRAID.
REAL_CALM = "train/cremad/1005_TIE_NEU_XX.opus"
REAL_CALM_AGAIN = "train/cremad/1005_IWW_NEU_XX.opus"
REAL_AFRAID = "train/cremad/1025_IEO_FEA_HI.opus"
REAL_ORDER = "check/orders/05ad3db4-3456-4570-a4dd-4c64d8814681.opus"

marked_real_speech = True  # conftest.py sets it for each test


def missing(reason):
    """Skips on a developer's machine, and fails in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def corpus():
    """The folder of real speech. CI gives it only to the tests that are marked."""
    if not marked_real_speech:
        missing("this test reads the corpus, so it needs @pytest.mark.real_speech")
    if WITHOUT_SPEECH:
        pytest.skip("it needs real speech, and HEEDFUL_SPEECH is none")
    if not SPEECH.is_dir():
        missing(f"real speech is not at {SPEECH}; set HEEDFUL_SPEECH")
    return SPEECH


def answers(name):
    """A table of written answers or requests. They lie beside the speech."""
    if not (file := corpus().parent / "answers" / name).is_file():
        missing(f"the written {name} is not at {file}")
    return file


def path(name):
    return _synthetic(name) if name in _CUTS else corpus() / name


@cache
def _synthetic(name):
    source, spans = _CUTS[name]
    whole = _decoded(ROOT / "src" / "heedful" / source)
    speech = [whole[round(start * RATE) : round(end * RATE)] for start, end in spans]
    clip = joined(0.2, *speech, 0.2).samples
    hiss = np.random.default_rng(0).normal(0, 0.001, len(clip))  # or a scripted provider would end the turn
    (file := Path(_cut.name, name)).write_bytes(saved(clip + hiss))
    return file


def rows(corpus, split=None, label=None):
    every = _manifest(path("manifest.csv"))[corpus]
    return [row for row in every if split in (None, row["split"]) and label in (None, row["label"])]


@cache
def _manifest(file):
    by_corpus = defaultdict(list)
    with file.open(encoding="utf-8") as text:
        for row in csv.DictReader(text):
            by_corpus[row["corpus"]].append(row)
    return by_corpus


def samples(name):
    return _decoded(path(name))


@cache
def _decoded(file):
    return load(Recording(file))


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def joined(*parts):
    """Clips by name, pauses in seconds, or samples, one after another."""
    arrays = [
        samples(p) if isinstance(p, str) else p if isinstance(p, np.ndarray) else silence(p) for p in parts
    ]
    return Audio(np.concatenate(arrays), RATE)


def saved(signal, container="wav", codec="pcm_s16le", rate=RATE, **options):
    """File bytes for 16 kHz samples shaped (frames,) or (frames, 2)."""
    layout = "mono" if signal.ndim == 1 else "stereo"
    buffer = io.BytesIO()
    with av.open(buffer, "w", container, options) as file:
        track = file.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(
            np.ascontiguousarray(signal, np.float32).reshape(1, -1), "flt", layout
        )
        frame.sample_rate, frame.pts = RATE, 0
        file.mux([*track.encode(frame), *track.encode(None)])
    return buffer.getvalue()


def heedful(*arguments, status=0, env=None, cwd=None):
    command = [sys.executable, "-m", "heedful", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), cwd=cwd)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@contextmanager
def chromium(*flags):
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        missing("Chromium is not on PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*quiet, *flags]).new_page()


def play(page, button):
    """Clicks it, and gives the length of what then plays."""
    button.click()
    page.wait_for_function("!player.paused && player.currentTime > 0")
    return page.evaluate("player.duration")


def fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 700})
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    return page.evaluate("document.documentElement.scrollWidth") == 390


@contextmanager
def serving(policy="banking", **settings):
    """The real server on a loopback port, once it is ready. Gives "127.0.0.1:PORT"."""
    import httpx

    from heedful import Policy
    from heedful.server.app import create_server, listen
    from heedful.server.settings import Settings

    folder = tempfile.TemporaryDirectory()
    policy = Policy.load(policy)
    if policy.hearing_seconds == Policy().hearing_seconds:  # so that a busy machine holds no calm caller
        policy = policy.model_copy(update={"hearing_seconds": 60})
    chosen = Settings(policy, **{"words": "off", "state": f"{folder.name}/state.sqlite", **settings})
    server, listener = create_server(chosen), listen("127.0.0.1", 0, chosen)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    address = f"127.0.0.1:{listener.getsockname()[1]}"
    try:
        with httpx.Client(timeout=60, verify=False) as client:  # plain HTTP, and certificates load slowly
            until(lambda: client.get(f"http://{address}/readyz").is_success)
        yield address
    finally:
        server.should_exit = True
        thread.join(30)
        folder.cleanup()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result
