"""How long a caller waits for the agent's first sound."""

import time
from pathlib import Path
from statistics import median

import psutil

from heedful.agent import Agent
from heedful.call import Call, warm_up
from heedful.errors import ProviderError
from heedful.providers.llm import LLM
from heedful.providers.speech import Voice
from heedful.records import Record


class Latency(Record):
    """Medians, in seconds from the end of the turn."""

    file: str
    turn_seconds: float
    hearing: float  # the words too
    llm: float
    first_audio: float
    first_audio_without_llm: float
    memory_mb: float


def measure(file: Path, llm: LLM, voice: Voice, runs: int) -> Latency:
    warm_up()
    rows, memory = [], 0
    for _ in range(runs):
        call = Call()
        agent = Agent(call, llm=llm, voice=voice)
        agent.warm_up()  # also makes an embedded model forget the last run's words
        start = time.perf_counter()
        turn = call.hear(file)
        hearing = time.perf_counter() - start
        reply = agent.respond(turn)
        if reply.fault:
            raise ProviderError(reply.fault)
        first, thinking = hearing + reply.seconds["first_audio"], reply.seconds["llm"]
        waited = 0 if getattr(llm, "small", False) else thinking  # its reply starts with a line of ours
        rows.append((turn.end - turn.start, hearing, thinking, first, first - waited))
        memory = max(memory, psutil.Process().memory_info().rss)
    names = list(Latency.model_fields)[1:-1]
    medians = {
        name: round(median(column), 2) for name, column in zip(names, zip(*rows, strict=True), strict=True)
    }
    return Latency(file=file.name, memory_mb=round(memory / 1e6), **medians)
