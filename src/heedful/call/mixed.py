"""Recordings with both parties on one channel: which parts are the agent's."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import Literal, Self

import numpy as np
from pydantic import ValidationError

from heedful.audio.channels import MAX_TURN_SECONDS, stream
from heedful.audio.decode import Recording, Source
from heedful.errors import AudioError, DataError, explain
from heedful.hearing import diarisation
from heedful.hearing.diarisation import Labels, Piece
from heedful.records import RATE, Floats, Record

Party = Literal["agent", "caller"]
Span = tuple[int, int]  # in samples

SAMPLE_SECONDS = 1.0  # with a pitch, at least
_FURTHEST = 2.5  # mean square, from the sample's voiceprint. One voice on one line is mostly under 1
_REACH_SECONDS = 0.4  # of breath and echo around the agent's speech. Other wordless sound is the caller's


class Mixed(Record):
    """How to tell the agent from the caller: by who speaks first, or by the agent's voiceprint."""

    first: Party = "agent"
    agent: list[float] | None = None

    @classmethod
    def of(cls, first: str = "agent", agent_voice: Source | None = None) -> Self:
        """`agent_voice` is a recording of the agent alone. With it, `first` is not used."""
        agent = None
        if agent_voice is not None:
            pieces = diarisation.pieces(stream(Recording(agent_voice, max_seconds=MAX_TURN_SECONDS)))
            if sum(piece.seconds for piece in pieces) < SAMPLE_SECONDS:
                raise AudioError("the sample of the agent's voice holds too little speech: give five seconds")
            agent = diarisation.mean(pieces).round(3).tolist()
        try:
            return cls.model_validate({"first": first, "agent": agent})
        except ValidationError as error:
            raise DataError(explain(error)) from error

    def agents(self, pieces: Sequence[Piece], second: Labels) -> Labels:
        """Which pieces are the agent's."""
        if self.agent is None:
            return ~second if self.first == "agent" else second
        nearest, least = np.zeros_like(second), _FURTHEST
        for own in (own for own in (~second, second) if own.any()):
            distance = float(np.mean((diarisation.mean(list(compress(pieces, own))) - self.agent) ** 2))
            nearest, least = (own, distance) if distance < least else (nearest, least)
        return nearest


def agent_spans(pieces: Sequence[Piece], agents: Labels) -> list[Span]:
    """Each of the agent's pieces, with what is near it and no nearer to one of the caller's."""
    spans: list[Span] = []
    for index in np.flatnonzero(agents).tolist():
        start, end = pieces[index].start - _REACH_SECONDS, pieces[index].end + _REACH_SECONDS
        if index and not agents[index - 1]:
            start = max(start, (pieces[index - 1].end + pieces[index].start) / 2)
        if index + 1 < len(pieces) and not agents[index + 1]:
            end = min(end, (pieces[index].end + pieces[index + 1].start) / 2)
        span = max(round(start * RATE), 0), round(end * RATE)
        if spans and span[0] <= spans[-1][1]:
            span = spans.pop()[0], span[1]
        spans.append(span)
    return spans


def without(blocks: Iterable[Floats], spans: Sequence[Span]) -> Iterator[Floats | int]:
    """The samples outside the spans, and in place of the others, their number."""
    edges, position = np.array(spans, int).ravel(), 0
    for block in blocks:
        first, last = np.searchsorted(edges, [position, position + len(block)])
        for passed, part in enumerate(np.split(block, edges[first:last] - position), first):
            if len(part):
                yield len(part) if passed % 2 else part
        position += len(block)
