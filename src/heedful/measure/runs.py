"""Running a benchmark as Inspect tasks, which resume, run in parallel and open in `inspect view`."""

import asyncio
import os
import re
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from inspect_ai import Task, eval_set
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalLog, read_eval_log_sample_summaries
from inspect_ai.model import Model
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver
from pydantic import BaseModel

import heedful
from heedful import hub
from heedful.errors import DataError, one_line
from heedful.hearing import heads
from heedful.measure.voices import digest

T = TypeVar("T")
Figures = dict[str, float]
Play = Callable[[TaskState], Awaitable[Figures]]  # one sample, whose messages it leaves in the state

_OUR_REPR = re.compile(r"""^ProviderError\((["'])(.*)\1\)$""")  # as Inspect records an error
_KEY_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_SHORTEST_KEY = 8  # a shorter one is a placeholder, and hiding it could garble an answer


@dataclass(frozen=True)
class Job:
    samples: Sequence[str]  # their ids
    play: Play


@dataclass(frozen=True)
class Outcome:
    figures: dict[str, Figures]  # by sample
    errors: dict[str, str]  # samples that failed have no figures
    log: str


def folder_for(name: str, parent: Path | None, *settings: object) -> Path:
    """Named by everything that a result depends on, so that only the same run is ever resumed."""
    return (
        parent or hub.cache_folder() / "runs"
    ) / f"{name}-{digest(_code(), heads.load().version, settings)[:10]}"


def run(
    jobs: Mapping[str, Job], folder: Path, parallel: int, model: Model | None = None, retries: int = 0
) -> dict[str, Outcome]:
    """An unfinished run in `folder` is resumed. A finished one is moved aside: the agent may have changed."""
    # Each conversation may block a thread, and asyncio's own few would queue them behind a slow agent.
    threads = ThreadPoolExecutor(4 * parallel)
    keys = _Keys()
    if model:
        keys.hide_from(model)
    tasks = [
        Task(
            name=name,
            dataset=[Sample(input=id, id=id) for id in job.samples],
            solver=_playing(job.play, threads, keys),
            scorer=_figures(),
        )
        for name, job in jobs.items()
    ]
    try:
        if any(folder.glob("*.eval")):
            print(f"heedful: resuming an unfinished run; to start afresh, delete {folder}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DataError(f"cannot write {folder}: {error.strerror}") from error
    with redirect_stdout(sys.stderr):
        _, logs = eval_set(
            tasks,
            log_dir=str(folder),
            model=model or "none/none",
            display="rich" if sys.stderr.isatty() else "none",
            max_tasks=1,
            max_samples=parallel,
            retry_attempts=0,
            retry_immediate=False,
            retry_on_error=retries,
            continue_on_fail=True,
            log_images=False,  # audio too, which would be most of the log
            log_realtime=False,
            log_buffer=50,
            score_display=False,
        )
    if {log.eval.task for log in logs if log.status != "cancelled"} != set(jobs):
        raise KeyboardInterrupt  # Inspect swallowed it, and half a run is no result
    if all(log.status == "success" for log in logs):
        folder = folder.rename(f"{folder}-{datetime.now():%Y%m%d-%H%M%S%f}")
    return {log.eval.task: _read(log, folder, jobs[log.eval.task]) for log in logs}


def _read(log: EvalLog, folder: Path, job: Job) -> Outcome:
    """A sample that the log lacks is an error too, or a broken task would pass for a clean one."""
    file, figures = str(folder / Path(log.location).name), dict[str, Any]()
    causes = dict.fromkeys(job.samples, log.error.message if log.error else "it never ran")
    for sample in read_eval_log_sample_summaries(file):
        if sample.error:
            causes[str(sample.id)] = _OUR_REPR.sub(r"\2", sample.error)
        elif sample.scores:
            figures[str(sample.id)] = next(iter(sample.scores.values())).value
    errors = {id: one_line(cause)[:200] for id, cause in causes.items() if id not in figures}
    return Outcome(figures, errors, file)


class _Keys:
    """The keys in the environment. A provider may repeat one, and Inspect logs all that it is told."""

    def __init__(self) -> None:
        named = {value.strip() for name, value in os.environ.items() if _KEY_NAME.search(name)}
        self._keys = sorted((key for key in named if len(key) >= _SHORTEST_KEY), key=len, reverse=True)

    def hide_from(self, model: Model) -> None:
        """Below `Model.generate`, which records each attempt before its caller sees any."""
        generate = model.api.generate

        async def discreet(*arguments: Any, **options: Any) -> Any:
            try:
                return self.hide(await generate(*arguments, **options))
            except Exception as error:
                self.hide(error)  # in place, since its type decides whether Inspect retries
                raise

        model.api.generate = discreet  # type: ignore[method-assign]

    def hide(self, value: T) -> T:
        return self._hidden(value, set())

    def _hidden(self, value: Any, seen: set[int]) -> Any:
        """Errors and Inspect's records are changed in place."""
        if isinstance(value, str):
            for key in self._keys:
                value = value.replace(key, "***") if key in value else value
        elif type(value) in (list, tuple):
            return type(value)(self._hidden(each, seen) for each in value)
        elif type(value) is dict:
            return {name: self._hidden(each, seen) for name, each in value.items()}
        elif isinstance(value, BaseModel | BaseException) and id(value) not in seen:
            seen.add(id(value))
            vars(value).update(self._hidden(vars(value), seen))
            if isinstance(value, BaseException):
                value.args = self._hidden(value.args, seen)
                self._hidden([value.__cause__, value.__context__], seen)
        return value


def _playing(play: Play, threads: ThreadPoolExecutor, keys: _Keys) -> Solver:
    @solver(name="conversation")
    def conversation() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            asyncio.get_running_loop().set_default_executor(threads)
            try:
                state.store.set("figures", await play(state))
            except Exception as error:
                keys.hide(error)
                raise
            finally:
                keys.hide(list(state.messages))
            return state

        return solve

    return conversation()


@scorer(name="figures", metrics={"*": [mean()]})
def _figures() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        return Score(value=state.store.get("figures"))

    return score


@cache
def _code() -> str:
    return digest([file.read_bytes() for file in sorted(Path(heedful.__file__).parent.rglob("*.py"))])
