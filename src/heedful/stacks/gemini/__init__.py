"""The guard around a Gemini Live session of `google-genai`."""

from collections.abc import Iterable
from typing import Any, Self

from google.genai import live, types

from heedful.call.call import FilePath
from heedful.call.hearer import Words
from heedful.errors import DataError
from heedful.guard.policy import Policy
from heedful.stacks.gate import require_guarded
from heedful.stacks.gemini.session import Session, function_names
from heedful.stacks.sdk import SdkBridge

__all__ = ["Attached", "attach"]


class Attached:
    """Guards one caller, over as many connections as the call takes. Leaving its `async with` hangs up.

    `later_tools` names tools that `config` does not show, for the start-up check alone. `words` and `options`
    are those of `Call`. The words are our own by default, because Gemini may never say that its are complete.
    """

    def __init__(
        self,
        config: types.LiveConnectConfigOrDict,
        *,
        policy: Policy | FilePath,
        later_tools: Iterable[str] = (),
        words: Words = "local",
        **options: Any,
    ) -> None:
        settings = types.LiveConnectConfig.model_validate(config)
        for name in ["output_audio_transcription"] + ["input_audio_transcription"] * (words == "host"):
            if getattr(settings, name) is None:
                raise DataError(f"heedful needs to know what is said: add {name}={{}} to the config")
        self._bridge = SdkBridge(policy=policy, words=words, **options)
        self._session: Session | None = None
        self.call = self._bridge.call
        require_guarded(self.call.policy, [*function_names(settings.tools, self.call.policy), *later_tools])

    def wrap(self, session: live.AsyncSession, *, lossless: bool = False) -> Session:
        """The session to use in place of this one. Wrap each new connection of the call.

        `lossless` vouches that you kept the caller's audio since the last connection, and will send it now.
        """
        if self._bridge.closed:
            raise DataError("this call is over: each caller needs an attach() of their own")
        if self._session:
            self._session.retire()
            if not lossless:
                self.call.lost()
        self._session = Session(session, self._bridge)
        return self._session

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._session:
            self._session.retire()
        await self._bridge.close()


attach = Attached
