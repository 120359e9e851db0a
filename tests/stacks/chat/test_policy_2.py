"""A version 2 policy through the chat proxy, which has only the history to go by."""

import chat_upstream as model
from chat_support import TOOL, proxying
from support import CALM

from heedful import Policy

RULE = {
    "always": "amount > 5000",
    "question": "Shall I send {amount:money} to {payee}?",
    "cool_off_hours": 24,
}
POLICY = Policy(version=2, currency="USD", tools={TOOL: RULE})
SAID = {"amount": 8400, "payee": "Acme"}


def wants(upstream, proxy, messages, arguments):
    upstream.choices = [model.choice(model.call(arguments))]
    return proxy.outcome(messages)


def answered(question, words="Yes."):
    return [model.caller(CALM), model.agent(question), model.caller(CALM, words)]


def test_a_question_that_says_everything_is_understood_by_any_replica():
    with model.running() as upstream, proxying(upstream, POLICY) as proxy:
        assert wants(upstream, proxy, [model.caller(CALM)], SAID | {"amount": 5}) == [SAID | {"amount": 5}]
        messages = answered("Shall I send $8,400 to Acme?")
        assert wants(upstream, proxy, messages, SAID) == [SAID]
        assert wants(upstream, proxy, messages, SAID | {"amount": 8401}) == "Shall I send $8,401 to Acme?"
        assert "24 hours" in wants(
            upstream, proxy, answered(messages[1]["content"], "A person, please."), SAID
        )


def test_an_unspoken_value_binds_and_a_replica_that_did_not_ask_asks_again():
    arguments = SAID | {"account": "111"}
    with (
        model.running() as upstream,
        proxying(upstream, POLICY) as proxy,
        proxying(upstream, POLICY) as other,
    ):
        messages = answered(question := wants(upstream, proxy, [model.caller(CALM)], arguments))
        assert question == "Shall I send $8,400 to Acme?"
        assert wants(upstream, other, messages, arguments) == question
        assert wants(upstream, proxy, messages, arguments) == [arguments]
        assert wants(upstream, proxy, messages, arguments | {"account": "222"}) == question
