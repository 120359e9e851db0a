"""Taking results in as they come: saved in parts, and counted."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from heedful.scan.store import Store
from heedful.scan.worker import Result

_ROWS_A_PART = 20_000
_SOONEST, _LATEST = 1.0, 120.0  # seconds between parts


@dataclass
class Tally:
    heard: int = 0
    audio_seconds: float = 0.0
    not_audio: list[str] = field(default_factory=list)
    broken: list[tuple[str, str]] = field(default_factory=list)


def collect(batches: Iterable[list[Result]], store: Store, on_result: Callable[[Result], None]) -> Tally:
    """A kill loses a tenth of the time spent, at most two minutes; an interrupt, only what was running."""
    tally, unsaved, rows = Tally(), list[Result](), 0
    began = saved = time.monotonic()
    try:
        for result in (result for batch in batches for result in batch):
            on_result(result)
            if result.error:
                tally.broken.append((result.source.name, result.error))
            elif result.call is None:
                tally.not_audio.append(result.source.name)
            else:
                tally.heard, tally.audio_seconds = tally.heard + 1, tally.audio_seconds + result.call["end"]
                unsaved.append(result)
                rows += 1 + len(result.turns)
            patience = min(max((saved - began) / 10, _SOONEST), _LATEST)
            if unsaved and (rows >= _ROWS_A_PART or time.monotonic() - saved >= patience):
                # Let go of them first: were the write interrupted at its very end, they would be saved twice.
                saving, unsaved, rows = unsaved, [], 0
                store.add(saving)
                saved = time.monotonic()
    finally:
        if unsaved:
            store.add(unsaved)
    return tally
