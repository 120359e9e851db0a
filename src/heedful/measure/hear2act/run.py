"""Every chosen condition, as one resumable set of Inspect tasks."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import openai
from inspect_ai.model import GenerateConfig, Model, get_model
from inspect_ai.solver import TaskState

from heedful.errors import DataError, ModelError, ProviderError, one_line
from heedful.measure import runs
from heedful.measure.hear2act.metrics import Result, result
from heedful.measure.hear2act.rollout import ACCESS, LISTENING, Access, Condition, Reading, Rollout
from heedful.measure.hear2act.scenario import Scenario
from heedful.measure.hear2act.user import SHADES, Feedback
from heedful.measure.voices import Voices
from heedful.providers.endpoint import key
from heedful.providers.llm import ChatLLM

_RETRIES = 3
_GREETING_SECONDS = 10


def assistant(name: str, url: str | None, max_tokens: int | None, parallel: int) -> Model | None:
    """None for `rules`."""
    if name.lower() == "rules":
        if url:
            raise DataError("--llm needs --assistant, with the name of the model to use there")
        return None
    if url:
        _greet(url, name)
    config = GenerateConfig(max_retries=_RETRIES, max_tokens=max_tokens, max_connections=parallel)
    try:
        if url:
            return get_model(
                f"openai-api/endpoint/{name}", config=config, base_url=url, api_key=key("HEEDFUL_LLM_KEY")
            )
        return get_model(name, config=config)
    except Exception as error:  # each of Inspect's providers has errors of its own
        raise ModelError(f"cannot use the assistant {name!r}: {one_line(error)[:300]}") from error


def _greet(url: str, name: str) -> None:
    """Fail now, not once a rollout. Inspect would also log each refusal whole, and some repeat the key."""
    try:
        ChatLLM(url, name, _GREETING_SECONDS).complete([{"role": "user", "content": "Say OK."}])
    except ProviderError as error:
        if isinstance(error.__cause__, openai.AuthenticationError | openai.PermissionDeniedError):
            raise ProviderError("the LLM refused the key: check HEEDFUL_LLM_KEY") from None
        if type(error.__cause__) is openai.APIConnectionError:  # a time-out may be a model loading
            raise


def conditions(asked: Sequence[str], listens: bool, voices: Voices) -> list[Access]:
    """Those asked for, or all that apply."""
    obstacles: dict[str, str] = {}
    if voices.recorded:
        obstacles |= dict.fromkeys(LISTENING[:2], "the words of a recorded clip do not match the scenario's")
    if not listens:
        obstacles |= dict.fromkeys(LISTENING, "it needs --audio, and an assistant that accepts audio")
    for name in (wanted := [name.lower() for name in asked]):
        if name not in ACCESS or name in obstacles:
            raise DataError(
                f"cannot use --access {name!r}: {obstacles.get(name) or 'use one of ' + ', '.join(ACCESS)}"
            )
    return [name for name in ACCESS if (name in wanted if wanted else name not in obstacles)]


def run(
    scenarios: Sequence[Scenario],
    feedbacks: Sequence[Feedback],
    accesses: Sequence[Access],
    voices: Voices,
    model: Model | None,
    logs: Path | None,
    parallel: int,
) -> tuple[list[Result], dict[str, runs.Outcome]]:
    voices.speakers(SHADES)  # a manifest that cannot serve should fail now, not in every rollout
    by_id, jobs = {scenario.id: scenario for scenario in scenarios}, {}
    for feedback in feedbacks:
        states = asyncio.run(_true_states(scenarios, feedback, voices)) if "shuffled" in accesses else []
        readings = asyncio.run(_readings(scenarios, feedback, voices)) if "random" in accesses else {}
        for access in accesses:
            play = partial(_play, by_id, Condition(feedback, access, voices, model, states, readings))
            jobs[f"{feedback}-{access}"] = runs.Job(list(by_id), play)
    who = model and (str(model), model.api.base_url, model.config.max_tokens)
    folder = runs.folder_for("hear2act", logs, scenarios, list(jobs), voices.id, who)
    outcomes = runs.run(jobs, folder, parallel, model)

    results = []
    for feedback in feedbacks:
        own = {str(access): outcomes[f"{feedback}-{access}"] for access in accesses}
        figures = {access: outcome.figures for access, outcome in own.items()}
        results += [result(feedback, access, figures, len(outcome.errors)) for access, outcome in own.items()]
    return results, outcomes


async def _play(scenarios: dict[str, Scenario], condition: Condition, state: TaskState) -> runs.Figures:
    rollout = Rollout(scenarios[str(state.sample_id)], condition)
    try:
        return await rollout.play()
    finally:
        state.messages = rollout.messages


async def _true_states(scenarios: Sequence[Scenario], feedback: Feedback, voices: Voices) -> list[bool]:
    """Whether each turn is resolved when `rules` knows the truth: one pool, whatever the assistant."""
    states = []
    for scenario in scenarios:
        await (rollout := Rollout(scenario, Condition(feedback, "true", voices, None))).play()
        states += [user.resolved for _, _, user in rollout.steps[:-1]]
    return states


async def _readings(
    scenarios: Sequence[Scenario], feedback: Feedback, voices: Voices
) -> dict[str, list[Reading]]:
    """All that `inferred` tells `rules`, by the user's wording: one pool, whatever the assistant."""
    readings: dict[str, list[Reading]] = {}
    for scenario in scenarios:
        await (rollout := Rollout(scenario, Condition(feedback, "inferred", voices, None))).play()
        for wording, reading in rollout.readings:
            readings.setdefault(wording, []).append(reading)
    return readings
