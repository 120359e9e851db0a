"""The order in which calls are reviewed: a random sample of each stratum, wherever the listener stops."""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from heedful.scan.folder import Source
from heedful.scan.marks import Mark, Stratum
from heedful.scan.store import SCHEMAS, Store

STRATA: tuple[Stratum, ...] = get_args(Stratum)
NEAR = 0.25  # a call's concern: half way to a threshold

_SEED = b"heedful review 1"  # another would leave the marks already made scattered through the queue
_COLUMNS = ["file", "size", "modified", "moment", "held", "concern"]
_DRIFT = 0.5  # seconds by which a rescan may move the start of a turn
_READERS = 16  # an object store is slow to answer, and a large scan has a thousand parts


class Drawn(NamedTuple):
    source: Source
    moment: float  # the start of its strongest turn
    stratum: Stratum
    part: str


class Queue:
    def __init__(self, store: Store) -> None:
        calls = _calls(store)
        strata = _strata(calls)
        order = _order(calls["file"].to_pylist(), strata)
        self._calls, self._strata = calls.take(order), strata[order]

    def __len__(self) -> int:
        return len(self._calls)

    def __getitem__(self, place: int) -> Drawn:
        [call] = self._calls.slice(place, 1).to_pylist()
        source = Source(call["file"], call["size"], call["modified"])
        return Drawn(source, call["moment"], STRATA[self._strata[place]], call["part"])

    def sizes(self) -> dict[Stratum, int]:
        """How many calls each stratum holds. A call with no turn is in none."""
        return dict(zip(STRATA, np.bincount(self._strata, minlength=len(STRATA)).tolist(), strict=True))

    def find(self, file: str) -> Drawn | None:
        place = pc.index(self._calls["file"], file).as_py()
        return self[place] if place >= 0 else None

    def unmarked(self, marks: Sequence[Mark]) -> tuple[int, Iterator[Drawn]]:
        """How many are left, and which. A call comes back if a rescan finds another turn the strongest."""
        places = pc.index_in(pa.array([mark.file for mark in marks], pa.string()), self._calls["file"])
        moments, left = self._calls["moment"].to_numpy(), np.ones(len(self), bool)
        for mark, place in zip(marks, places.to_pylist(), strict=True):
            if place is not None and (mark.start or 0) - _DRIFT <= moments[place] < (mark.end or np.inf):
                left[place] = False
        return int(left.sum()), (self[int(place)] for place in np.flatnonzero(left))


def _calls(store: Store) -> pa.Table:
    """Those with a turn, each with the name of its part."""

    def read(part: str) -> pa.Table:
        return named(store.read("calls", part, _COLUMNS), part)

    def named(calls: pa.Table, part: str) -> pa.Table:
        return calls.append_column("part", pa.repeat(part, len(calls)))

    none = named(SCHEMAS["calls"].empty_table().select(_COLUMNS), "")
    with ThreadPoolExecutor(1 if store.folder.is_local else _READERS) as readers:
        calls = pa.concat_tables([none, *readers.map(read, store.parts())]).combine_chunks()
    return calls.filter(pc.is_valid(calls["moment"]))


def _strata(calls: pa.Table) -> NDArray[np.int_]:
    """For each call, an index into STRATA."""
    return np.select([calls["held"].to_numpy().astype(bool), calls["concern"].to_numpy() > NEAR], [0, 1], 2)


def _order(files: list[str], strata: NDArray[np.int_]) -> NDArray[np.intp]:
    """Rounds of one call from each stratum. A round is shuffled, or its rhythm would give them away."""
    digests = b"".join(hashlib.blake2b(file.encode(), digest_size=16, salt=_SEED).digest() for file in files)
    lot, place_in_round = np.frombuffer(digests, "<u8").reshape(-1, 2).T
    by_lot, rounds = np.argsort(lot), np.zeros(len(files), int)
    for index in range(len(STRATA)):
        members = by_lot[strata[by_lot] == index]
        rounds[members] = np.arange(len(members))
    return np.lexsort((place_in_round, rounds))
