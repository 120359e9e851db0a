"""The store in one file, which every server on a machine can share."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from heedful.errors import StoreError
from heedful.server.state.store import PATIENCE_SECONDS, Item, Kind

T = TypeVar("T")

# NORMAL outlives a crash of the process. Waiting for the disk too would cost milliseconds on every verdict.
_SETUP = """
    pragma journal_mode = wal; pragma synchronous = normal; pragma secure_delete = on;
    create table if not exists items (kind, id, value, expires, due, owner, revision, primary key (kind, id));
    create index if not exists by_due on items (kind, due) where due is not null;
    create index if not exists by_expiry on items (expires);
"""
_SELECT = "select kind, id, value, 0, due, owner, revision from items where kind = ? and expires > ? and "


class Sqlite:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._thread = ThreadPoolExecutor(1, "heedful-state")
        self._connection: sqlite3.Connection | None = None

    async def get(self, kind: Kind, id: str) -> Item | None:
        return await self._run(lambda database: _get(database, kind, id))

    async def write(self, item: Item, replacing: Item | None = None, along: Sequence[Item] = ()) -> bool:
        def transaction(database: sqlite3.Connection) -> bool:
            with database:
                database.execute("begin immediate")
                if not _may_write(item, replacing, _get(database, item.kind, item.id)):
                    return False
                now = time.time()
                database.execute("delete from items where expires < ?", (now,))
                for kind, id, value, keep_seconds, *rest in (item, *along):
                    row = kind, id, value, now + keep_seconds if value else 0, *rest
                    database.execute("replace into items values (?, ?, ?, ?, ?, ?, ?)", row)
                return True

        return await self._run(transaction)

    async def due(self, kind: Kind, until: float, limit: int) -> list[Item]:
        query, values = _SELECT + "due <= ? order by due limit ?", (kind, time.time(), until, limit)
        return await self._run(lambda database: [Item(*row) for row in database.execute(query, values)])

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._disconnect))
        self._thread.shutdown()

    async def _run(self, job: Callable[[sqlite3.Connection], T]) -> T:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await asyncio.wrap_future(self._thread.submit(self._connected, job))
        except (OSError, sqlite3.Error) as error:
            raise StoreError(
                f"the state in {self._path} cannot be used: {str(error) or 'it is busy'}"
            ) from error

    def _connected(self, job: Callable[[sqlite3.Connection], T]) -> T:
        try:
            if not self._connection:
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                # Never opened for this once it exists: closing it would drop SQLite's locks in this process.
                if not self._path.exists():
                    self._path.touch(mode=0o600)
                self._connection = sqlite3.connect(self._path, PATIENCE_SECONDS, isolation_level=None)
                self._connection.executescript(_SETUP)
            return job(self._connection)
        except sqlite3.Error:
            self._disconnect()
            raise

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


def _get(database: sqlite3.Connection, kind: Kind, id: str) -> Item | None:
    row = database.execute(_SELECT + "id = ?", (kind, time.time(), id)).fetchone()
    return Item(*row) if row else None


def _may_write(item: Item, replacing: Item | None, stored: Item | None) -> bool:
    if replacing:
        return stored is not None and (stored.owner, stored.revision) == (replacing.owner, replacing.revision)
    return not (item.owner and stored) or (stored.owner == item.owner and stored.revision < item.revision)
