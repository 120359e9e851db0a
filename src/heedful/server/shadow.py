"""The shadow switch, which all replicas share through the store."""

import time
from collections.abc import Callable

from heedful.server.state.records import Switch, parsed
from heedful.server.state.store import DAY, Item, Store

_KEEP_SECONDS = 3650 * DAY


class ShadowSwitch:
    def __init__(self, at_start: bool, store: Store, on_change: Callable[[bool], None]) -> None:
        self.on, self._at_start, self._started = at_start, at_start, time.time()
        self._store, self._on_change = store, on_change
        self._latest = 0.0

    async def set(self, on: bool) -> None:
        switch = Switch(
            shadow=on, time=max(time.time(), self._latest + 0.001), started_in_shadow=self._at_start
        )
        await self._store.write(Item("switch", "shadow", switch.model_dump_json(), _KEEP_SECONDS))
        self._take(switch)

    async def refresh(self) -> None:
        if not (item := await self._store.get("switch", "shadow")):
            return
        switch = parsed(Switch, item)
        if switch.time < self._started and switch.started_in_shadow != self._at_start:
            # A switch outlasts a restart, but not a change of `--shadow`, which is the later wish.
            await self._store.write(item._replace(value=None), replacing=item)
        else:
            self._take(switch)

    def _take(self, switch: Switch) -> None:
        if switch.time > self._latest:
            was, self.on, self._latest = self.on, switch.shadow, switch.time
            if self.on != was:
                self._on_change(self.on)
