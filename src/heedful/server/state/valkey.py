"""The store in Valkey or Redis, which servers on several machines can share."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

from heedful.errors import StoreError
from heedful.server.state.store import PATIENCE_SECONDS, Item, Kind

_PREFIX = "heedful:"
_CONNECTIONS = 32

# Each item is a string, with a place in its kind's sorted set if it is due. KEYS holds both for each.
# ARGV holds the owner and revision to replace, and then the items as JSON. With the first line, a server
# that is out of memory refuses the script whole.
_WRITE = """#!lua
local item, stored = cjson.decode(ARGV[3]), redis.call('GET', KEYS[1])
if stored == ARGV[3] and item.owner ~= '' then return 1 end -- it landed, and its reply was lost
stored = stored and cjson.decode(stored)
if ARGV[2] ~= '' then
    if not (stored and stored.owner == ARGV[1] and stored.revision == tonumber(ARGV[2])) then return 0 end
elseif stored and item.owner ~= '' then
    if not (stored.owner == item.owner and stored.revision < item.revision) then return 0 end
end
for n = 1, #ARGV - 2 do
    local each, key, index = cjson.decode(ARGV[n + 2]), KEYS[2 * n - 1], KEYS[2 * n]
    redis.call('DEL', key)
    redis.call('ZREM', index, key)
    if each.value ~= cjson.null then
        redis.call('SET', key, ARGV[n + 2], 'EX', math.ceil(each.keep_seconds))
        if each.due ~= cjson.null then redis.call('ZADD', index, each.due, key) end
    end
end
return 1
"""
_DUE = """
local found = {}
for _, key in ipairs(redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', ARGV[1], 'LIMIT', 0, ARGV[2])) do
    local stored = redis.call('GET', key)
    if stored then table.insert(found, stored) else redis.call('ZREM', KEYS[1], key) end
end
return found
"""


class Valkey:
    def __init__(self, url: str) -> None:
        pool = BlockingConnectionPool.from_url(
            url,
            password=os.environ.get("HEEDFUL_STATE_PASSWORD") or None,
            max_connections=_CONNECTIONS,
            retry=Retry(NoBackoff(), 1),  # once, for a connection that a restart has left dead
        )
        self._redis = Redis.from_pool(pool)
        self._write, self._due = map(self._redis.register_script, (_WRITE, _DUE))

    async def get(self, kind: Kind, id: str) -> Item | None:
        async with _explained():
            stored = await self._redis.get(_key(kind, id))
        return _item(stored) if stored else None

    async def write(self, item: Item, replacing: Item | None = None, along: Sequence[Item] = ()) -> bool:
        keys = [key for each in (item, *along) for key in (_key(each.kind, each.id), _PREFIX + each.kind)]
        condition = (replacing.owner, replacing.revision) if replacing else ("", "")
        async with _explained():
            return bool(
                await self._write(keys, [*condition, *(json.dumps(e._asdict()) for e in (item, *along))])
            )

    async def due(self, kind: Kind, until: float, limit: int) -> list[Item]:
        async with _explained():
            return [_item(each) for each in await self._due([_PREFIX + kind], [until, limit])]

    async def close(self) -> None:
        await self._redis.aclose()


def _key(kind: Kind, id: str) -> str:
    return f"{_PREFIX}{kind}:{id}"


def _item(stored: Any) -> Item:
    return Item(**json.loads(stored))


@asynccontextmanager
async def _explained() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            yield
    except (RedisError, OSError) as error:  # only its kind: health, which shows this, needs no key
        raise StoreError(f"the state store cannot be used ({type(error).__name__})") from error
