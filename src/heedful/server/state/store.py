"""A store of JSON items. Each has one owner at a time, who alone can write it until another takes it over."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

Kind = Literal["call", "escalation", "delivery", "switch", "seen"]

DAY = 24 * 3600
PATIENCE_SECONDS = 2.0  # after this, the store counts as down


class Item(NamedTuple):
    kind: Kind
    id: str
    value: str | None  # None deletes it
    keep_seconds: float = 0
    due: float | None = None  # in Unix seconds; only such items are listed
    owner: str = ""
    revision: int = 0


class Store(Protocol):
    """Every method raises `StoreError` when the store is down."""

    async def get(self, kind: Kind, id: str) -> Item | None: ...

    async def write(self, item: Item, replacing: Item | None = None, along: Sequence[Item] = ()) -> bool:
        """Writes `item` and those `along` with it, or nothing.

        With `replacing`, just that owner's revision must be there. Without, there must be nothing, or an
        earlier revision by the same owner: so a write that timed out can be repeated, and cannot land late.
        An item with no owner is always written.
        """

    async def due(self, kind: Kind, until: float, limit: int) -> list[Item]:
        """The earliest first."""

    async def close(self) -> None: ...
