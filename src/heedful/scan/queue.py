"""The order in which calls are reviewed: a random sample of each stratum, wherever the listener stops."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from heedful.scan.marks import Mark, Stratum
from heedful.scan.store import SCHEMAS, Store
from heedful.scan.worker import Scan

STRATA: tuple[Stratum, ...] = get_args(Stratum)
NEAR = 0.25  # a call's concern: half way to a threshold

_SEED = b"heedful review 1"  # another would leave the marks already made scattered through the queue
_COLUMNS = ["file", "moment", "held", "concern"]


class Drawn(NamedTuple):
    file: str
    moment: float  # the start of its strongest turn
    stratum: Stratum
    part: str


def strata(store: Store, scan: Scan) -> dict[str, int]:
    """How many calls each holds."""
    counts = np.bincount(_strata(_calls(store)), minlength=len(STRATA))
    return dict(zip(STRATA, counts.tolist(), strict=True))


class Queue:
    def __init__(self, store: Store) -> None:
        calls = _calls(store)
        stratum = _strata(calls)
        order = _order(calls["file"].to_pylist(), stratum)
        self._calls, self._strata = calls.take(order).combine_chunks(), stratum[order]

    def __len__(self) -> int:
        return len(self._calls)

    def __getitem__(self, place: int) -> Drawn:
        file, moment, part = (self._calls[name][place].as_py() for name in ("file", "moment", "part"))
        return Drawn(file, moment, STRATA[self._strata[place]], part)

    def find(self, file: str) -> Drawn | None:
        place = pc.index(self._calls["file"], file).as_py()
        return self[place] if place >= 0 else None

    def unmarked(self, marks: Iterable[Mark]) -> tuple[int, Iterator[Drawn]]:
        """How many are left, and which. A given mark excuses no call, or the sample would lack the frauds."""
        drawn = [mark for mark in marks if mark.stratum != "given"]
        places = pc.index_in(pa.array([mark.file for mark in drawn], pa.string()), self._calls["file"])
        moments, left = self._calls["moment"].to_numpy(), np.ones(len(self), bool)
        for mark, place in zip(drawn, places.to_pylist(), strict=True):
            if place is not None and mark.is_of(moments[place]):
                left[place] = False
        return int(left.sum()), (self[int(place)] for place in np.flatnonzero(left))


def _calls(store: Store) -> pa.Table:
    """Those with a turn, each with the name of its part."""
    tables = [
        SCHEMAS["calls"].empty_table().select(_COLUMNS).append_column("part", pa.array([], pa.string()))
    ]
    for part in store.parts():
        calls = store.read("calls", part, _COLUMNS)
        tables.append(calls.append_column("part", pa.repeat(part, len(calls))))
    calls = pa.concat_tables(tables)
    return calls.filter(pc.is_valid(calls["moment"]))


def _strata(calls: pa.Table) -> NDArray[np.int_]:
    """For each call, an index into STRATA."""
    return np.select([calls["held"].to_numpy().astype(bool), calls["concern"].to_numpy() > NEAR], [0, 1], 2)


def _order(files: list[str], stratum: NDArray[np.int_]) -> NDArray[np.intp]:
    """Rounds of one call from each stratum. A round is shuffled, or its rhythm would give them away."""
    digests = b"".join(hashlib.blake2b(file.encode(), digest_size=16, salt=_SEED).digest() for file in files)
    lot, place_in_round = np.frombuffer(digests, "<u8").reshape(-1, 2).T
    by_lot, rounds = np.argsort(lot), np.zeros(len(files), int)
    for index in range(len(STRATA)):
        members = by_lot[stratum[by_lot] == index]
        rounds[members] = np.arange(len(members))
    return np.lexsort((place_in_round, rounds))
