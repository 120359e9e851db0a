"""Telling the Call what the agent said, once the caller has had time to hear it."""

import asyncio
from collections.abc import Callable
from time import monotonic

from heedful.call import Call

POLL_SECONDS = 0.02  # for a player that reports its own progress
SOUND_SECONDS = 1.0  # for a reply's audio to follow its first words


class Playout:
    """Speech is made faster than it is played, so a reply is complete long before its last word is heard."""

    def __init__(self, call: Call) -> None:
        self.drained: Callable[[], bool] = lambda: True  # the player's own word, where it can give one
        self._call = call
        self._ends_at = 0.0  # the soonest that all the audio so far can have been played
        self._unplayed: list[str] = []  # complete replies
        self._timer: asyncio.TimerHandle | None = None
        self._text, self._worded_at, self._broken = "", 0.0, False  # of the reply in progress
        self.begun = False  # a reply has given audio, and is not yet complete

    @property
    def quiet_seconds(self) -> float:
        return monotonic() - self._ends_at

    @property
    def behind(self) -> bool:
        """Whether a complete reply is still being played."""
        return bool(self._unplayed)

    def audio(self, seconds: float) -> None:
        """So much has just gone to the player."""
        self.drop_soundless(SOUND_SECONDS)
        if not (self.begun or self.behind):
            self._call.agent_started()
        self._ends_at, self.begun = max(self._ends_at, monotonic()) + seconds, True

    def words(self, piece: str) -> None:
        """More of the reply's words, which may come before its audio."""
        self.drop_soundless(SOUND_SECONDS)
        if not self._text.strip():
            self._worded_at = monotonic()
        self._text += piece

    def drop_soundless(self, waited: float = 0.0) -> None:
        """Words that got no audio may be the late end of the last reply, which was then misjudged."""
        if not self.begun and monotonic() - self._worded_at >= waited:
            self.finish()

    def finish(self, rest: str = "", whole: bool = True) -> None:
        """The reply is over. Words with no sound were not heard; sound with no words may be anything."""
        text, self._text = (self._text + rest).strip(), ""
        if not (self.begun or text):
            return
        whole = whole and self.begun and not self._broken and bool(text)
        self.begun = False
        if whole:
            self._unplayed.append(text)
            self._report()
        else:
            self.talked_over()
            self._call.agent_said(text, interrupted=True)
        self._broken = False

    def talked_over(self) -> None:
        """What is still to be played counts as unheard, though the player may go on with it."""
        self._report()
        for text in self._unplayed + [""] * self.begun:
            self._call.agent_said(text, interrupted=True)
        self._unplayed, self._broken = [], self.begun

    def stopped(self) -> None:
        """The player has thrown away the rest of its audio."""
        self.talked_over()
        self._ends_at = min(self._ends_at, monotonic())

    def _report(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self.begun or not self._unplayed:
            return
        if (left := -self.quiet_seconds) > 0 or not self.drained():
            wait = left if left > 0 else POLL_SECONDS
            self._timer = asyncio.get_running_loop().call_later(wait, self._report)
            return
        for text in self._unplayed:
            self._call.agent_said(text)
        self._unplayed = []
