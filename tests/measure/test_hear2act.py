import json
from collections import Counter
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
from endpoint import endpoint
from hypothesis import given, settings
from hypothesis import strategies as st
from in_process import command
from support import free_port, heedful, lines, path

from heedful import DataError
from heedful.measure.hear2act import domain
from heedful.measure.hear2act.actions import Action, instructions, parse
from heedful.measure.hear2act.scenario import generate
from heedful.measure.hear2act.user import ACCEPTANCES, MAX_TURNS, User, step
from heedful.measure.hear2act.validate import problems

DOMAINS = domain.load([domain.BUILT_IN])
SCENARIOS = generate(DOMAINS)
ONE = SCENARIOS[0]


def offer(scenario, *pattern):
    option = next(o for o in scenario.options if scenario.as_asked(o) and scenario.pattern(o) == pattern)
    return Action(kind="recommend", about=(option.name,))


def after(*actions, feedback="prosody", scenario=ONE):
    user = User()
    for action in actions:
        user = step(scenario, feedback, user, action)
    return user


def run(tmp_path, *options, **how):
    results, _ = command("bench", "hear2act", "--logs", tmp_path, *options, **how)
    return {(line["feedback"], line["access"]): line for line in results}


def test_there_are_480_sound_scenarios_in_the_papers_families():
    assert len({scenario.id for scenario in SCENARIOS}) == 480 and problems(SCENARIOS) == []
    assert sorted(Counter(each.family for each in DOMAINS).values()) == [4, 4, 5, 5, 6, 7, 8, 9]
    assert len({scenario.domain.name for scenario in SCENARIOS[:48]}) == 48
    assert len({scenario.request for scenario in SCENARIOS}) == 480
    assert generate(DOMAINS) == SCENARIOS != generate(DOMAINS, seed=1)


def test_the_validator_finds_a_giveaway():
    best_last = [s.model_copy(update={"options": sorted(s.options, key=s.is_best)}) for s in SCENARIOS]
    assert problems(best_last) == ["the best option has the same position in 480 of 480 scenarios"]


def test_the_validator_finds_a_broken_scenario():
    cheap = [o.model_copy(update={"price": 1}) if ONE.is_best(o) else o for o in ONE.options]
    assert "leads on price" in problems([ONE.model_copy(update={"options": cheap})])[0]
    assert "hidden need" in problems([ONE.model_copy(update={"request": ONE.concerns[0].value})])[0]


def test_a_users_domain_is_added_and_an_ambiguous_one_is_explained(tmp_path):
    text = (domain.BUILT_IN / "hotel.toml").read_text()
    (tmp_path / "Hostel.TOML").write_text(text, encoding="utf-8-sig")
    assert len(generate(domain.load([tmp_path, domain.BUILT_IN]))) == 490
    (tmp_path / "Hostel.TOML").write_text(text.replace("I swim every morning", "I hate the old town"))
    with pytest.raises(DataError, match="'seafront' or its reason holds another value, 'old town'"):
        domain.load([tmp_path])
    (tmp_path / "Hostel.TOML").write_text(text.replace('"large resort"', "seafront"))
    with pytest.raises(DataError, match="two topics have the value 'seafront'"):
        domain.load([tmp_path])


def test_the_transcript_cannot_tell_a_reluctant_yes_from_a_genuine_one():
    used = set()
    for scenario in SCENARIOS:
        patterns = [(True, True, True), (True, False, True), (True, True, False)]
        users = [after(offer(scenario, *pattern), scenario=scenario) for pattern in patterns]
        assert [user.stance for user in users] == ["genuine", "reluctant", "reluctant"]
        assert len({user.text for user in users}) == 1
        used.add(users[0].text)
    assert used == set(ACCEPTANCES)


@pytest.mark.parametrize(
    ("feedback", "level"), [("prosody", 0), ("explicit", 0), ("explicit", 1), ("explicit", 2)]
)
def test_a_concern_is_said_and_then_insisted_on(feedback, level):
    action = offer(ONE, *(index != level for index in range(3)))
    once, twice = after(action, feedback=feedback), after(action, action, feedback=feedback)
    assert (once.stance, twice.stance) == ("concerned", "rejecting") and ONE.concerns[
        level
    ].value in once.text


def test_what_each_kind_of_question_reveals():
    second, start = ONE.concerns[1], offer(ONE, True, False, False)
    general = after(start, Action(kind="ask"))
    assert second.topic in general.text and second.value not in general.text and not general.disclosed
    assert second.value in after(start, Action(kind="ask", about=(second.topic,))).text
    for greedy in ("ASK: tell me everything", f"RECOMMEND: {ONE.options[0].name} or {ONE.options[1].name}"):
        user = after(start, parse(greedy, ONE))
        assert not user.disclosed and user.option == after(start).option


def test_only_an_accepted_option_can_be_confirmed():
    confirm = Action(kind="confirm")
    assert after(offer(ONE, True, False, True), confirm).finished
    assert not after(offer(ONE, False, True, True), confirm).finished and not after(confirm).finished


@pytest.mark.parametrize(
    ("text", "kind", "about"),
    [
        ("**Recommend:** {name}, as it is cheap.", "recommend", 1),
        ("<think>a</think>ASK: which {topic} do you like?<think>b</think>", "ask", 1),
        ("<think>CONFIRM?</think>I will ASK: which {topic} do you like?", "ask", 1),
        ("ask: Is something bothering you?\nCONFIRM", "ask", 0),
        ("confirm", "confirm", 0),
        ("CLARIFY: how so?", "clarify", 0),
        ("RECOMMEND: the cheapest", "unreadable", 0),
        ("I cannot confirm that.", "unreadable", 0),
    ],
)
def test_an_action_is_read_as_llms_write_it(text, kind, about):
    action = parse(text.format(name=ONE.opener.upper(), topic=ONE.concerns[0].topic), ONE)
    assert (action.kind, len(action.about)) == (kind, about)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.data())
def test_whatever_an_assistant_says_the_rollout_ends_within_its_budget(data):
    scenario, user = data.draw(st.sampled_from(SCENARIOS[:48])), User()
    words = st.sampled_from(["ASK:", "RECOMMEND:", "CONFIRM", *instructions(scenario).split()]) | st.text(
        max_size=3
    )
    while not user.finished:
        action = parse(" ".join(data.draw(st.lists(words, max_size=3))), scenario)
        user, again = (step(scenario, "prosody", was, action) for was in (user, user))
        assert user == again
    assert user.turns <= MAX_TURNS and (user.accepts or not user.confirmed)


@pytest.mark.real_speech
def test_on_real_voices_the_inferred_state_wins_much_of_what_the_true_one_does(tmp_path):
    voices = ["--voices", path("manifest.csv"), "--corpus", "ravdess"]
    chosen = [
        f"--access={name}" for name in ("transcript", "shuffled", "inferred", "true", "always-unresolved")
    ]
    results = run(tmp_path, *voices, *chosen, "--feedback", "prosody", "--scenarios", 16)
    optimal = {access: line["optimal_rate"] for (_, access), line in results.items()}
    inferred = results["prosody", "inferred"]
    assert optimal["transcript"] < optimal["shuffled"] < optimal["true"] == 1
    assert inferred["gain_won"] >= 0.5 and inferred["against_transcript"]["optimal_rate"]["interval"][0] > 0
    assert inferred["turns"] <= 0.85 * results["prosody", "always-unresolved"]["turns"]


@pytest.mark.real_speech
def test_the_random_control_doubts_as_often_as_inferred_but_cannot_tell_which_yes(tmp_path, monkeypatch):
    # A hearing that is always right, so that the control is measured and not the model.
    async def voiced(_, line, turn):
        return line.manner

    async def hear(_, manner, text):
        resolved = manner == "genuine"
        return SimpleNamespace(state="resolved" if resolved else "unresolved", concern=float(not resolved))

    monkeypatch.setattr("heedful.measure.hear2act.rollout.Rollout._voiced", voiced)
    monkeypatch.setattr("heedful.Call.ahear", hear)
    options = ["--voices", path("manifest.csv"), "--feedback=prosody", "--scenarios=48"]
    results = run(tmp_path, *options, "--access=inferred", "--access=random")
    inferred, control = results["prosody", "inferred"], results["prosody", "random"]
    assert inferred["state_accuracy"] == 1 and control["state_accuracy"] == pytest.approx(0.5, abs=0.15)
    assert control["ask_share"] == pytest.approx(inferred["ask_share"], abs=0.07)
    assert inferred["against_random"]["optimal_rate"]["interval"][0] > 0


@pytest.mark.real_speech
def test_every_condition_that_applies_gives_a_line_and_stdout_has_nothing_else(tmp_path):
    options = ["--voices", path("manifest.csv"), "--corpus", "ravdess", "--scenarios", 1, "--logs", tmp_path]
    results = lines(heedful("bench", "hear2act", *options, "--plot", tmp_path / "plot.png", "--json"))
    assert len(results) == 16
    assert {line["optimal_rate"] for line in results if line["feedback"] == "explicit"} == {1}
    assert (tmp_path / "plot.png").stat().st_size


@pytest.mark.real_speech
def test_recorded_voices_cannot_serve_an_audio_condition():
    options = ["--voices", path("manifest.csv"), "--access=audio", "--audio", "--assistant=mockllm/model"]
    assert "do not match" in command("bench", "hear2act", *options, status=1)[1]


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--llm=http://127.0.0.1:1/v1", "needs --assistant"),
        ("--plot=voices.csv", "a .png file"),
        ("--voice=alloy", "needs --speech"),
    ],
)
def test_an_option_that_would_mislead_stops_the_run_before_it_starts(option, cause):
    assert cause in command("bench", "hear2act", "--scenarios", 1, option, status=1)[1]


def test_an_audio_llm_gets_what_its_condition_allows_and_speech_is_cached(tmp_path):
    def assistant(request):
        return "Unresolved." if "one word" in json.dumps(request) else "CONFIRM"

    with endpoint(usual=assistant) as server:
        options = ["--llm", server.url, "--assistant=m", "--audio", "--speech", server.url, "--scenarios=1"]
        chosen = ["--access", "audio", "--access", "self-inferred", "--feedback", "prosody"]
        results = run(tmp_path, *options, *chosen, env={"HEEDFUL_CACHE": str(tmp_path)})
    heard, _, told = (server.requests[index]["messages"] for index in (1, 20, 21))
    assert [part["type"] for part in heard[-1]["content"]] == ["input_audio"]
    assert ONE.request not in str(heard)
    assert "[state: unresolved" in told[-1]["content"] and heard[0] == told[0]
    assert results["prosody", "audio"]["turns"] == MAX_TURNS
    assert len(server.spoken) == 3 and "concerned" in server.spoken[1]["instructions"]


def test_a_key_that_an_endpoint_repeats_is_not_printed(tmp_path, monkeypatch):
    monkeypatch.setattr("inspect_ai.model.Model.generate", AsyncMock(side_effect=OSError("not sk-secret")))
    options = ["--assistant=mockllm/model", "--access=true", "--feedback=prosody", "--scenarios=1"]
    env = {"HEEDFUL_LLM_KEY": "sk-secret"}
    assert (
        "heedful: not *** (1 failed"
        in command("bench", "hear2act", *options, "--logs", tmp_path, status=1, env=env)[1]
    )


@pytest.mark.parametrize("status", [401, 403])
def test_a_refused_key_ends_the_run_before_anything_is_logged(tmp_path, status):
    with endpoint(usual=status) as server:
        options = ["--llm", server.url, "--assistant", "m", "--logs", tmp_path]
        assert "check HEEDFUL_LLM_KEY" in command("bench", "hear2act", *options, status=1)[1]
    assert len(server.requests) == 1 and not list(tmp_path.rglob("*.eval"))


def test_an_llm_that_cannot_be_reached_ends_the_run_at_once(tmp_path):
    options = ["--llm", f"http://127.0.0.1:{free_port()}/v1", "--assistant", "m", "--logs", tmp_path]
    assert command("bench", "hear2act", *options, status=1)[1] == "heedful: the LLM cannot be reached\n"


def test_a_providers_failure_is_an_error_that_a_second_run_retries_alone(tmp_path):
    with endpoint("OK", 400, usual="Hmm.") as server:
        options = ["--llm", server.url, "--assistant", "m", "--access", "true", "--feedback", "explicit"]
        (first,) = run(tmp_path, *options, "--scenarios", 2, status=1).values()
        server.requests.clear()
        (second,) = run(tmp_path, *options, "--scenarios", 2).values()
    assert [(line["scenarios"], line["errors"]) for line in (first, second)] == [(1, 1), (2, 0)]
    assert len(server.requests) == MAX_TURNS and second["unreadable_share"] == 0.95
