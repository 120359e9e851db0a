"""What is stored, in format version 1. None of it is audio or a caller's words."""

import time
import uuid
from datetime import UTC, datetime
from typing import Literal, Self, TypeVar

from pydantic import ValidationError

from heedful.call.resumable import Raised, Summary
from heedful.errors import StoreError
from heedful.records import Arguments, Record, Verdict
from heedful.server.state.store import DAY, Item

CALL_SECONDS = DAY  # after its last change
ESCALATION_SECONDS = 30 * DAY  # for an escalated call too

Stored = TypeVar("Stored", bound=Record)


class StoredCall(Record):
    version: Literal[1] = 1
    summary: Summary
    address: str | None  # of the replica that hears it, if one does
    ended: bool  # its connection closed, and all that was heard is here
    notify: bool  # that replica has somewhere to post escalations


class Escalation(Record):
    """Also the body of the webhook."""

    version: Literal[1] = 1
    type: Literal["call.escalated"] = "call.escalated"
    id: str
    timestamp: datetime
    call: str
    tool: str
    action: str
    arguments: Arguments | None
    verdict: Verdict

    @classmethod
    def of(cls, call: str, raised: Raised) -> Self:
        id, now = f"esc_{uuid.uuid4().hex}", datetime.now(UTC)
        return cls(id=id, timestamp=now, call=call, tool=raised.verdict.tool, **raised._asdict())

    def listing(self) -> Item:
        """It stays until the call is released."""
        return Item(
            "escalation", self.call, self.model_dump_json(), ESCALATION_SECONDS, self.timestamp.timestamp()
        )

    def delivery(self) -> Item:
        """It stays until the webhook has taken it. Its revision counts the tries."""
        return Item("delivery", self.id, self.model_dump_json(), ESCALATION_SECONDS, time.time())


class Switch(Record):
    """The latest switch of shadow mode."""

    version: Literal[1] = 1
    shadow: bool
    time: float
    started_in_shadow: bool  # the replica that took it


class Unreadable(StoreError):
    pass


def parsed(kind: type[Stored], item: Item) -> Stored:
    try:
        return kind.model_validate_json(item.value or "")
    except ValidationError as error:
        raise Unreadable(f"the stored {item.kind} {item.id!r} is damaged, or from a later release") from error
