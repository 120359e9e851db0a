"""What is left to hear. The list waits in a temporary file, so memory costs a few bytes a recording."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from heedful.scan.folder import Folder, Source
from heedful.scan.store import Store
from heedful.scan.worker import Result

_BATCH_FILES, _BATCH_BYTES = 32, 4_000_000  # a second or two of work, or one long call
_BATCHES_AT_LEAST = 64  # so that a small archive still keeps every core busy


class Plan:
    def __init__(self, source: Folder, store: Store, scratch: TextIO) -> None:
        self.files = self.bytes = self.unchanged = 0
        self.hidden: list[str] = []  # a folder's name ends in a slash
        self.gone: list[str] = []
        self.unlisted: list[Result] = []
        self._scratch = scratch
        heard = _Digests(each for _, each in store.sources())
        for found in source.walk(store.folder, self.hidden.append, self._not_listed):
            if heard.tick(found):
                self.unchanged += 1
            else:
                print(json.dumps(found), file=scratch)
                self.files, self.bytes = self.files + 1, self.bytes + found.size
        if self.unchanged < len(heard):
            self._forget_superseded(store, heard)

    def batches(self) -> Iterator[list[Source]]:
        most = min(_BATCH_FILES, 1 + self.files // _BATCHES_AT_LEAST)
        batch: list[Source] = []
        for source in self._pending():
            batch.append(source)
            if len(batch) >= most or sum(each.size for each in batch) >= _BATCH_BYTES:
                yield batch
                batch = []
        yield from [batch] if batch else []

    def _pending(self) -> Iterator[Source]:
        self._scratch.seek(0)
        return (Source(*json.loads(line)) for line in self._scratch)

    def _not_listed(self, folder: str, error: str) -> None:
        self.unlisted.append(Result(Source(folder), error=error))

    def _forget_superseded(self, store: Store, heard: "_Digests") -> None:
        """A file that changed has the same name, and one that was renamed has the same size and time."""
        names = _Digests(source.name for source in self._pending())
        stamps = _Digests(source[1:] for source in self._pending())
        superseded = defaultdict(list)
        for part, source in store.sources():
            if heard.ticked(source):
                continue
            if source.name in names or source[1:] in stamps:
                superseded[part].append(source.name)
            else:
                self.gone.append(source.name)
        for part, files in superseded.items():
            store.forget(part, files)


class _Digests:
    """A set at 17 bytes a member, whose members can be ticked off."""

    def __init__(self, members: Iterable[object]) -> None:
        self._sorted = np.sort(np.fromiter(map(_digest, members), "S16"))
        self._ticks = np.zeros(len(self._sorted), bool)

    def __len__(self) -> int:
        return len(self._sorted)

    def __contains__(self, member: object) -> bool:
        return bool(self._ticks_of(member).size)

    def tick(self, member: object) -> bool:
        """Also says whether it is a member."""
        (ticks := self._ticks_of(member)).fill(True)
        return bool(ticks.size)

    def ticked(self, member: object) -> bool:
        return bool(self._ticks_of(member).any())

    def _ticks_of(self, member: object) -> NDArray[np.bool_]:
        digest = _digest(member)
        return self._ticks[
            self._sorted.searchsorted(digest, "left") : self._sorted.searchsorted(digest, "right")
        ]


def _digest(member: object) -> bytes:
    return hashlib.blake2b(repr(member).encode(), digest_size=16).digest()
