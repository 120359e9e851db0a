"""One call's lines in the verdict log."""

import logging
import os
import time
from pathlib import Path

from heedful.errors import DataError
from heedful.guard import log
from heedful.guard.action import digest
from heedful.guard.events import Checked, Event
from heedful.guard.policy import Policy
from heedful.guard.state import Outcome
from heedful.hearing import heads
from heedful.records import PutOff, Verdict

logger = logging.getLogger("heedful")


class Journal:
    """With no path, it keeps nothing."""

    def __init__(self, path: str | os.PathLike[str] | None, call_id: str, policy: Policy) -> None:
        self.path = _writable(Path(path)) if path else None
        self.unlogged: list[Event] = []
        self._call_id, self._policy = call_id, policy

    def note(self, event: Event) -> None:
        if not self.path:
            return
        if isinstance(event, Checked):
            digests = {name: digest(value) for name, value in event.arguments.items()}
            details = digest(event.action.details) if event.action else None
            event = event.model_copy(update={"arguments": digests, "action": None, "details": details})
        self.unlogged.append(event)

    def write(self, verdict: Verdict, outcomes: list[Outcome]) -> None:
        if not self.path:
            return
        entry = log.Entry(
            call=self._call_id,
            time=time.time(),
            policy=self._policy.id,
            model=heads.load().version,
            verdict=verdict.model_copy(
                update={"say": "", "put_off": verdict.put_off and PutOff(until=verdict.put_off.until)}
            ),
            events=self.unlogged,
            outcomes=outcomes,
        )
        self.unlogged = []
        try:
            log.append(self.path, entry)
        except OSError as error:  # a full disk must not end the call
            logger.error("cannot write the verdict log %s: %s", self.path, error.strerror)


def _writable(path: Path) -> Path:
    try:
        path.open("ab").close()
    except OSError as error:
        raise DataError(f"cannot write the verdict log {path}: {error.strerror}") from error
    return path
