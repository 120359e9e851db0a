"""A scan of made-up rows, so that no test of the review hangs on the voice model's scores."""

import threading
from contextlib import contextmanager

import numpy as np
from support import RATE, saved

from heedful import Policy
from heedful.records import CUES
from heedful.scan.folder import Folder, Source
from heedful.scan.review.app import MAX_BODY_BYTES, create_server
from heedful.scan.review.desk import Desk
from heedful.scan.store import Store
from heedful.scan.worker import Result, Scan
from heedful.server.app import listen
from heedful.server.settings import Settings

POLICY = Policy.load("banking")
FEAR = {"held": 0.9, "near": 0.4, "other": 0.1}  # in the middle turn, by the start of a call's name
TURNS = {1.0: "Hello.", 6.0: "Send it <b>all</b>.", 13.0: "Thank you."}  # each lasts a second
SECONDS = 15


def tones():
    """A tone in each turn, and the highest in the middle one."""
    time = np.arange(SECONDS * RATE) / RATE
    hertz = np.select([time // 1 == start for start in TURNS], [300, 700, 300], 0)
    return (0.2 * np.sin(2 * np.pi * hertz * time)).astype(np.float32)


def made_scan(archive, out, names, sound=None, channel=None, restart=False, shift=0.0):
    """`sound` gives a name's file; without it there is none. A name that is in no stratum has no turn."""
    source, store = Folder(str(archive)), Store(Folder(str(out)))
    store.begin(Scan(source=source.address, policy=POLICY, model="made-up", channel=channel), restart)
    results = []
    for name in names:
        found = Source(name)
        if sound:
            source.write(name, sound(name))
            found = Source(name, (info := source.info(name)).size, info.mtime_ns)
        results.append(_result(found, shift))
    store.add(results)
    return store


def wav(_):
    return saved(tones())


def _result(source, shift):
    fear = next((fear for name, fear in FEAR.items() if source.name.rpartition("/")[2].startswith(name)), 0)
    call = dict.fromkeys(CUES, 0.0) | {"file": source.name}
    turns = [
        call
        | {"start": start + shift, "end": start + shift + 1, "text": text}
        | dict.fromkeys(("fear", "concern"), fear * (start == 6))
        for start, text in (TURNS.items() if fear else ())
    ]
    call |= {"start": 0, "end": SECONDS, "size": source.size, "modified": source.modified}
    call |= {"turns": len(turns), "held": fear > 0.5, "concern": fear, "moment": 6 + shift if fear else None}
    return Result(source, call, turns)


@contextmanager
def reviewing(store, key=None):
    """The real server on a loopback port. Gives its URL."""
    settings = Settings(POLICY, key=key, max_body_bytes=MAX_BODY_BYTES)
    server = create_server(Desk(store, store.saved_scan()), settings)
    listener = listen("127.0.0.1", 0, settings)
    (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join(30)
