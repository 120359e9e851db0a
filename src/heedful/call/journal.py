"""One call's lines in the verdict log."""

import hmac
import os
import secrets
import time
from typing import Any

from heedful.call.logfile import LogFile
from heedful.guard import log
from heedful.guard.action import digest
from heedful.guard.events import Checked, Event
from heedful.guard.policy import Policy
from heedful.guard.state import Outcome
from heedful.hearing import heads
from heedful.records import PutOff, Verdict

Log = str | os.PathLike[str] | LogFile


class Journal:
    """With no file, it keeps nothing."""

    def __init__(self, file: Log | None, call_id: str, policy: Policy) -> None:
        self.file = file if isinstance(file, LogFile) else LogFile.at(file) if file else None
        self.unlogged: list[Event] = []
        self.key = secrets.token_hex(16)  # for its digests; saved with the call, and never logged
        self._call_id, self._policy = call_id, policy

    def note(self, event: Event) -> None:
        if not self.file:
            return
        if isinstance(event, Checked):
            digests = {name: self._digest(value) for name, value in event.arguments.items()}
            details = self._digest(event.action.details) if event.action else None
            event = event.model_copy(update={"arguments": digests, "action": None, "details": details})
        self.unlogged.append(event)

    def write(self, what: Verdict | log.Note, outcomes: list[Outcome]) -> None:
        if not self.file:
            return
        verdict = None
        if isinstance(what, Verdict):
            put_off = what.put_off and PutOff(until=what.put_off.until)
            verdict = what.model_copy(update={"say": "", "put_off": put_off})
        events, self.unlogged = self.unlogged, []
        entry = log.Entry(
            call=self._call_id,
            time=time.time(),
            policy=self._policy.id,
            model=heads.load().version,
            verdict=verdict,
            note=None if isinstance(what, Verdict) else what,
            events=events,
            outcomes=[each.model_copy(update={"action": self._digest(each.action)}) for each in outcomes],
        )
        self.file.append(entry)

    def _digest(self, value: Any) -> str:
        """Keyed, or an amount could be found by trying them all."""
        key = os.environ.get("HEEDFUL_LOG_KEY") or self.key
        return hmac.digest(key.encode(errors="replace"), digest(value).encode(), "sha256").hex()[:16]
