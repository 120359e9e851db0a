"""What is left to hear. The list waits in a temporary file, so memory costs a few bytes a recording."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TextIO

import numpy as np

from heedful.scan.place import Place
from heedful.scan.store import Store
from heedful.scan.worker import Source

_BATCH_FILES, _BATCH_BYTES = 32, 4_000_000  # a second or two of work, or one long call
_BATCHES_AT_LEAST = 64  # so that a small archive still keeps every core busy


class Plan:
    def __init__(self, source: Place, store: Store, scratch: TextIO) -> None:
        self.files = self.bytes = self.unchanged = self.hidden = 0
        self._scratch = scratch
        heard = _Digests(each for _, each in store.sources())
        for name, info in source.walk(leaving_out=store.place):
            found = Source(name, info.size or 0, info.mtime_ns or 0)
            if info.base_name.startswith("."):
                self.hidden += 1
            elif found in heard:
                self.unchanged += 1
            else:
                print(json.dumps(found), file=scratch)
                self.files, self.bytes = self.files + 1, self.bytes + found.size
        self.gone = len(heard) - self.unchanged - self._forget_changed(store)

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

    def _forget_changed(self, store: Store) -> int:
        pending, changed = _Digests(source.name for source in self._pending()), defaultdict(list)
        for part, source in store.sources() if self.files else ():
            if source.name in pending:
                changed[part].append(source.name)
        for part, names in changed.items():
            store.forget(part, names)
        return sum(map(len, changed.values()))


class _Digests:
    """A set at 16 bytes a member."""

    def __init__(self, members: Iterable[object]) -> None:
        self._sorted = np.sort(np.fromiter(map(_digest, members), "S16"))

    def __len__(self) -> int:
        return len(self._sorted)

    def __contains__(self, member: object) -> bool:
        digest = _digest(member)
        return bool(self._sorted.searchsorted(digest, "left") < self._sorted.searchsorted(digest, "right"))


def _digest(member: object) -> bytes:
    return hashlib.blake2b(repr(member).encode(), digest_size=16).digest()
