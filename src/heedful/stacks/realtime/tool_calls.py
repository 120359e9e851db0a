"""Keeps every trace of a guarded tool call from the client, until it is released."""

from collections.abc import Callable
from dataclasses import dataclass, field

from heedful.stacks.realtime import events
from heedful.stacks.realtime.events import Json, dig, objects


@dataclass
class ToolCall:
    id: str
    name: str = ""  # argument deltas do not say
    arguments: str = ""
    response_id: str | None = None
    item_id: str | None = None
    events: list[Json] = field(default_factory=list)


class ToolCallFilter:
    def __init__(self, guarded: Callable[[str], bool]) -> None:
        self._guarded = guarded
        self._withheld: dict[str, ToolCall] = {}
        self._shown: set[str] = set()
        self._dropped: set[str] = set()
        self._unseen: dict[str | None, str | None] = {}  # each hidden item, and the one before it

    def from_client(self, item: Json) -> None:
        """A call that the client adds as history is its own to see."""
        if item.get("type") == "function_call":
            item["id"] = item.get("id") or events.new_id()
            self._shown.add(str(item["id"]))

    def filter(self, event: Json) -> list[Json]:
        """What the client may see now. For `response.done`, see `ended`."""
        kind, item = event["type"], event.get("item") or {}
        if kind == "response.created":
            return [self.cleaned(event)]
        if item.get("type") == "function_call":
            return self._take(event, item, item.get("id"))
        if kind.startswith("response.function_call_arguments."):
            return self._take(event, event, event.get("item_id"))
        if item.get("call_id") in self._dropped:  # our own output for it
            return self._hide(event)
        if kind == "conversation.item.deleted" and event["item_id"] in self._unseen:
            return []
        return [self._relinked(event)]

    def ended(self, response: Json) -> list[ToolCall]:
        """The calls of a finished response that await a decision."""
        for item in objects(response, "output"):
            if self._is_guarded(item) or _id(item) in self._withheld:
                self._withhold(item, item.get("id"), response["id"])
        return [call for call in self._withheld.values() if call.response_id == response["id"]]

    def release(self, call: ToolCall) -> list[Json]:
        del self._withheld[call.id]
        self._unseen.pop(call.item_id, None)
        self._shown.add(call.id)
        return [self._relinked(event) for event in call.events]

    def drop(self, call: ToolCall) -> None:
        del self._withheld[call.id]
        self._dropped.add(call.id)

    def cleaned(self, event: Json) -> Json:
        """`response.created` or `response.done`, less the guarded calls that have not been released."""
        if not (output := objects(event, "response", "output")):
            return event
        kept = [item for item in output if not self._is_guarded(item) or _id(item) in self._shown]
        return {**event, "response": {**event["response"], "output": kept}}

    def _take(self, event: Json, part: Json, item_id: str | None) -> list[Json]:
        id, name = _id(part), part.get("name")
        if id not in self._withheld:
            # A response's own events are always a new call, even under an id that was used before.
            recalled = event["type"].startswith("conversation.")
            if recalled and id in self._dropped:
                return self._hide(event)
            if (recalled or not name) and self._shown & {id, item_id}:
                return [self._relinked(event)]
        call = self._withhold(part, item_id, event.get("response_id"))
        if call.name and not self._guarded(call.name):
            call.events.append(event)
            return self.release(call)
        if event["type"] == "conversation.item.retrieved":
            return self._hide(event)
        call.events.append(event)
        return self._hide(event)

    def _withhold(self, part: Json, item_id: str | None, response_id: str | None) -> ToolCall:
        call = self._withheld.setdefault(_id(part), ToolCall(_id(part)))
        self._shown.discard(call.id)
        self._dropped.discard(call.id)
        call.name = part.get("name") or call.name
        call.arguments = part.get("arguments") or call.arguments
        call.item_id, call.response_id = item_id or call.item_id, response_id or call.response_id
        return call

    def _hide(self, event: Json) -> list[Json]:
        if event["type"] == "conversation.item.retrieved":  # the client is waiting for an answer
            return [events.error("that item is withheld")]
        if "previous_item_id" in event and (item_id := dig(event, "item", "id")):
            self._unseen[item_id] = event["previous_item_id"]
        return []

    def _relinked(self, event: Json) -> Json:
        """Clients that mirror the conversation cannot place an item after one that they never saw."""
        for _ in self._unseen:
            if event.get("previous_item_id") not in self._unseen:
                break
            event = {**event, "previous_item_id": self._unseen[event["previous_item_id"]]}
        return event

    def _is_guarded(self, item: Json) -> bool:
        return item.get("type") == "function_call" and self._guarded(str(item.get("name")))


def _id(part: Json) -> str:
    return str(part.get("call_id") or part.get("item_id") or part.get("id"))
