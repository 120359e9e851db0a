"""How the chat proxy reads a call from its messages."""

import base64
import time
from functools import partial

import openai
import pytest
from chat_support import (
    BANKING,
    OTHER,
    about,
    agreed,
    proxying,
    questioned,
    typed,
)
from chat_upstream import TOOL, TRANSFER, agent, audio, call, caller, choice, ran
from support import AFRAID, CALM, CALM_AGAIN, samples, saved

from heedful import Policy
from heedful.guard import language, log
from heedful.stacks.chat import cache

pytest_plugins = ["chat_fixtures"]


LINES = language.load().lines
PLAINER = "Please say yes or no. Shall I approve this transfer (amount 8400, to Sam)?"
REFUSED = [lambda: caller(CALM, "No."), lambda: agent(LINES["no"])]


def aloud(**audio):
    return {"role": "assistant", "content": None, "audio": {"id": "audio_1", **audio}}


HISTORIES = {
    "the model's own words": (
        lambda: [
            *questioned(),
            caller(CALM, "Um."),
            agent("Shall I send $8,400 to Sam?"),
            caller(CALM, "Yes."),
        ],
        [TRANSFER],
    ),
    "a later question": (lambda: [*questioned(), agent("Are you alone?"), caller(CALM, "Yes.")], PLAINER),
    "a later question, as audio": (lambda: [*questioned(), aloud(), caller(CALM, "Yes.")], PLAINER),
    "patience, as audio": (
        lambda: [*questioned(), aloud(transcript="Take your time."), caller(CALM, "Yes.")],
        [TRANSFER],
    ),
    "yes, then a reply as audio": (lambda: [*agreed(), aloud()], [TRANSFER]),
    "pressed three times": (
        lambda: [*questioned(), *(step() for step in REFUSED * 2), caller(CALM, "No.")],
        BANKING.handover,
    ),
    "no caller": (lambda: [{"role": "system", "content": "Go."}], about(TRANSFER)),
    "typed": (lambda: [caller(CALM), agent("Sure?"), typed("Yes.")], about(TRANSFER)),
    "fear is remembered": (lambda: [caller(AFRAID), agent("Sure?"), caller(CALM)], about(TRANSFER)),
    "calm yes": (agreed, [TRANSFER]),
    "yes, then a look-up": (lambda: [*agreed(), *ran(call({}, "get_balance"))], [TRANSFER]),
    "yes, used up": (lambda: [*agreed(), *ran(call())], about(TRANSFER)),
    "yes to something else": (lambda: agreed(OTHER), about(TRANSFER)),
    "yes, taken back": (lambda: [*agreed(), caller(CALM_AGAIN, "No, wait.")], LINES["no"]),
    "no": (lambda: [*questioned(), caller(CALM, "No, don't.")], LINES["no"]),
    "typed yes": (lambda: [*questioned(), typed("Yes.")], PLAINER),
    "no answer yet": (questioned, about(TRANSFER)),
    "the caller says the question": (
        lambda: [caller(AFRAID, about(TRANSFER)), caller(CALM)],
        about(TRANSFER),
    ),
    "no, to the model's own question": (
        lambda: [caller(CALM), agent(about(TRANSFER)), caller(CALM_AGAIN, "No.")],
        LINES["no"],
    ),
    "ran without a question": (lambda: [caller(AFRAID), *ran(call()), caller(CALM)], about(TRANSFER)),
    "frightened yes": (lambda: [*questioned(), caller(AFRAID)], BANKING.handover),
    "third question": (lambda: [*agreed(OTHER), agent(about({"amount": 1})), caller(CALM)], BANKING.handover),
    "handed over": (lambda: [caller(CALM), agent(BANKING.handover), caller(CALM_AGAIN)], BANKING.handover),
}


@pytest.mark.parametrize("name", HISTORIES)
def test_a_history_gives_one_verdict_cold_cached_or_resent(proxy, name):
    build, expected = HISTORIES[name]
    messages = build()
    cold, warm = ({"extra_headers": {"X-Heedful-Call": f"{name} {kind}"}} for kind in ("cold", "warm"))
    for length in range(1, len(messages)):
        proxy.create(messages[:length], **warm)
    assert [proxy.outcome(messages, **options) for options in (cold, warm, warm)] == [expected] * 3


def test_a_call_may_move_between_replicas(proxy, upstream):
    messages = [caller(AFRAID, "Send it to Sam.")]
    with proxying(upstream) as other:
        messages += [agent(proxy.outcome(messages, stream=True)), caller(CALM)]
        assert other.outcome(messages) == proxy.outcome(messages) == [TRANSFER]
    assert upstream.bodies()[-1] == upstream.bodies()[-2]


@pytest.mark.parametrize("binds", [None, ["memo", "amount"], []])
def test_a_yes_covers_the_binding_arguments_however_long(upstream, binds):
    rule = BANKING.tools[TOOL].model_copy(update={"binds": binds, "question": " May I {action}? "})
    policy, long = Policy(tools={TOOL: rule}), TRANSFER | {"memo": "rent (May), " * 60}
    upstream.choices, allowed = [choice(call(long))], []
    with proxying(upstream, policy) as proxy:
        messages = [caller(AFRAID), agent(proxy.outcome([caller(AFRAID)])), caller(CALM)]
        for arguments in (long, long | {"to": "Kim"}, long | {"memo": long["memo"] + "!"}):
            upstream.choices = [choice(call(arguments))]
            allowed.append(proxy.outcome(messages) == [arguments])
    assert allowed == [True, binds is not None, binds == []]


def test_each_turn_is_heard_once_unless_the_cache_lost_it(proxy, encoded, monkeypatch):
    ask = partial(proxy.outcome, extra_headers={"X-Heedful-Call": "new to the cache"})
    outcomes = [ask(messages) for messages in ([caller(AFRAID)], agreed(), agreed())]
    assert len(encoded) == 2
    monkeypatch.setattr(cache, "MAX_CHARACTERS", 0)
    outcomes += [ask(agreed()), ask(agreed())]
    assert len(encoded) == 4
    assert outcomes == [about(TRANSFER), *[[TRANSFER]] * 4]


def test_a_deadline_does_not_run_between_requests(upstream, tmp_path):
    policy, file = BANKING.model_copy(update={"answer_seconds": 0.01}), tmp_path / "verdicts.jsonl"
    with proxying(upstream, policy, log=file) as proxy:
        proxy.outcome(questioned())
        time.sleep(0.02)
        assert proxy.outcome(agreed()) == [TRANSFER]
    assert [entry.verdict.decision for entry in log.read(file)] == ["check", "allow"]


def test_a_text_only_upstream_gets_the_words_given_or_recognised(upstream):
    with proxying(upstream, text_only_upstream=True, words="local") as proxy:
        proxy.create([caller(AFRAID, "Send it."), agent("Sure?"), caller(CALM, None)])
    given, note, _, recognised = (message["content"] for message in upstream.bodies()[0]["messages"])
    assert given == "Send it." and "frightened" in note
    assert "that transfer" in recognised.lower()


def test_a_server_that_takes_the_hosts_words_insists_on_them(upstream):
    with proxying(upstream, words="host") as proxy:
        assert proxy.outcome(agreed()) == [TRANSFER]
        with pytest.raises(openai.BadRequestError, match="add a text part"):
            proxy.create([*questioned(), caller(CALM, None)])


def test_typed_words_reach_the_model_with_no_note(proxy, upstream):
    proxy.create(messages := [typed("Hello."), agent("Your account number?"), typed("1234")])
    assert upstream.bodies()[0]["messages"] == messages


@pytest.mark.parametrize("prefix", ["", "data:audio/mpeg;base64,"], ids=["bare", "data URL"])
def test_mp3_is_heard(proxy, upstream, prefix):
    data = prefix + base64.b64encode(saved(samples(AFRAID), "mp3", "libmp3lame")).decode()
    proxy.create([typed([{"type": "input_audio", "input_audio": {"data": data, "format": "mp3"}}])])
    assert "frightened" in upstream.bodies()[0]["messages"][1]["content"]


def test_every_recording_in_a_message_is_heard(proxy):
    assert proxy.outcome([{"role": "user", "content": [audio(AFRAID), audio(CALM)]}]) == about(TRANSFER)
