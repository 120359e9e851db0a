"""What the chat proxy needs of the server. It stores no call, since a call is its history."""

import asyncio
from contextlib import suppress

from heedful.call.resumable import Raised
from heedful.errors import StoreError
from heedful.server.service import Service
from heedful.server.state.records import ESCALATION_SECONDS, Escalation
from heedful.server.state.store import Item


class ChatHost:
    def __init__(self, service: Service) -> None:
        self._service, self.new_call, self.check = service, service.new_call, service.check

    @property
    def shadow(self) -> bool:
        return self._service.shadow

    async def escalated(self, call_id: str, key: bytes, raised: Raised) -> None:
        """`key` stands for the history, so that a repeat escalates nothing new."""
        escalation = Escalation.of(call_id, raised)
        try:
            await asyncio.shield(self._store_once(escalation, key))
        except StoreError:
            self._service.in_background(self._keep_trying(escalation, key))
            raise

    async def _store_once(self, escalation: Escalation, key: bytes) -> None:
        service = self._service
        seen = Item("seen", key.hex(), "{}", ESCALATION_SECONDS, owner=escalation.id)
        along = [escalation.listing(), *([escalation.delivery()] if service.settings.escalate_url else [])]
        if await service.store.write(seen, along=along):
            service.escalation_stored()

    async def _keep_trying(self, escalation: Escalation, key: bytes) -> None:
        """The client may never send that history again."""
        while True:
            await asyncio.sleep(1)
            with suppress(StoreError):
                return await self._store_once(escalation, key)
