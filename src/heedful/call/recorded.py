"""A whole recording, passed through the listener of a live call."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from heedful.audio.channels import channel_count, stream
from heedful.audio.decode import Recording
from heedful.audio.turns import Segment
from heedful.call.listener import Listener
from heedful.call.mixed import Mixed, agent_spans, without
from heedful.hearing import diarisation
from heedful.records import RATE, Floats, Turn

TWO_PEOPLE = (
    "seems to hold two people on one channel, and both were heard as the caller: "
    "if one is the agent, add --mixed (mixed= in Python)"
)
ONE_VOICE = "has no two clearly different voices, so the caller may have been taken for the agent"
NO_AGENT = "has no voice like the sample of the agent's, so all of it was heard as the caller"

# Of a `diarisation.Split`:
_TWO_CLARITY, _TWO_EVIDENCE = 0.7, 3.0
_ONE_CLARITY = 0.25


class Recorded:
    def __init__(self, listener: Listener, run: Callable[[Callable[[], Any]], Any]) -> None:
        """`run` does a job in the call's queue, and waits for it."""
        self._listener, self._run = listener, run
        self._calm: list[diarisation.Piece] = []

    def turns(self, recording: Recording, channel: int | None, mixed: Mixed | None) -> Iterator[Turn]:
        """With `mixed`, `channel` is the caller's own in a recording that has several."""
        shared = channel is None or channel_count(recording) == 1
        if mixed and shared:
            yield from self._hear(self._callers_part(recording, mixed))
            return
        yield from self._hear(stream(recording, channel))
        found = diarisation.split(self._calm if shared else [])
        if found.clarity > _TWO_CLARITY and found.evidence > _TWO_EVIDENCE:
            self._listener.hearer.warn("voices", TWO_PEOPLE)

    def _callers_part(self, recording: Recording, mixed: Mixed) -> Iterator[Floats | int]:
        pieces = diarisation.pieces(stream(recording))
        found = diarisation.split(pieces)
        agents = mixed.agents(pieces, found.second)
        if pieces and mixed.agent and not agents.any():
            self._listener.hearer.warn("voices", NO_AGENT)
        elif pieces and found.clarity < _ONE_CLARITY:
            self._listener.hearer.warn("voices", ONE_VOICE)
        return without(stream(recording), agent_spans(pieces, agents))

    def _hear(self, parts: Iterable[Floats | int]) -> Iterator[Turn]:
        """A number stands for that many samples of the agent's, which end the caller's turn."""
        cutter = self._listener.cutter
        for part in parts:
            for segment in self._run(cutter.end if isinstance(part, int) else partial(cutter.push, part)):
                yield from self._run(partial(self._turns_of, segment))
            if isinstance(part, int):
                self._run(partial(self._listener.skip, part / RATE))
        for segment in self._run(cutter.end):
            yield from self._run(partial(self._turns_of, segment))

    def _turns_of(self, segment: Segment) -> list[Turn]:
        turns = self._listener.hear_all([segment], live=False)
        if (measured := self._listener.hearer.latest) and measured.spoken:
            self._calm += diarisation.calm_pieces(measured.phrases, segment.start + measured.offset)
        return turns
