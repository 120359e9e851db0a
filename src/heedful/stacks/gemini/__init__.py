"""The guard around a Gemini Live session of `google-genai`."""

from collections.abc import Iterable
from typing import Any, Self

from google.genai import live, types

from heedful.call.call import FilePath
from heedful.call.hearer import Words
from heedful.errors import DataError
from heedful.guard.policy import Policy
from heedful.stacks.bridge import Bridge
from heedful.stacks.gate import require_guarded
from heedful.stacks.gemini.session import Session, function_names
from heedful.stacks.playout import Playout

__all__ = ["Attached", "attach"]


def attach(
    config: types.LiveConnectConfigOrDict,
    *,
    policy: Policy | FilePath,
    later_tools: Iterable[str] = (),
    words: Words = "local",
    **options: Any,
) -> "Attached":
    """Guard one caller, over as many connections with this `config` as the call takes.

    `later_tools` names tools that `config` does not show, for the start-up check alone. `words` and `options`
    are those of `Call`. The words are our own by default, because Gemini may never say that its are complete.
    """
    settings = types.LiveConnectConfig.model_validate(config)
    for name in ["output_audio_transcription"] + ["input_audio_transcription"] * (words == "host"):
        if getattr(settings, name) is None:
            raise DataError(f"heedful needs to know what is said: add {name}={{}} to the config")
    attached = Attached(policy=policy, words=words, **options)
    policy = attached.call.policy
    require_guarded(policy, [*function_names(settings.tools, policy), *later_tools])
    return attached


class Attached:
    """One caller's `Call`. Leaving its `async with` hangs up."""

    def __init__(self, **options: Any) -> None:
        self._bridge = Bridge(self._say, **options)
        self.call = self._bridge.call
        self._playout = Playout(self.call)
        self._session: Session | None = None

    def wrap(self, session: live.AsyncSession, *, lossless: bool = False) -> Session:
        """The session to use in place of this one. Wrap each new connection of the call.

        `lossless` vouches that you kept the caller's audio since the last connection, and will send it now.
        """
        if self._session:
            self._session.retire()
            if not lossless:
                self.call.lost()
        self._session = Session(session, self._bridge, self._playout)
        return self._session

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._session:
            self._session.retire()
        self._session = None
        self._playout.stopped()
        await self._bridge.close()

    async def _say(self, line: str) -> None:
        if self._session:
            await self._session.say(line)
