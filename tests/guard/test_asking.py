"""When the agent's words count as the question. The examples here are model-written."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heedful import Policy
from heedful.guard import asking
from heedful.guard.action import Action
from heedful.guard.rules import Guard

GUARD = Guard(Policy.load("banking"))
TRANSFER = {"amount": 8400, "payee": "Acme Ltd"}


def lines(arguments=TRANSFER):
    return Action.of(GUARD.policy, "approve_transfer", arguments).wordings


def puts(said, arguments=TRANSFER):
    action = Action.of(GUARD.policy, "approve_transfer", arguments)
    return asking.puts(said, action, lines(arguments), GUARD.language)


QUESTION, PLAINER = lines()


@pytest.mark.parametrize(
    "said",
    [
        QUESTION,
        PLAINER,
        QUESTION.upper().replace("(", "").replace(")", ""),
        f"Sure. {QUESTION} Take your time.",
        QUESTION.replace("8400", "eight thousand four hundred"),
        QUESTION.replace("8400", "eighty-four hundred"),
        "A routine check before I approve this $8,400.00 transfer to Acme Ltd. No rush. Shall I go ahead?",
        "Just to confirm, you'd like me to send 8,400 dollars to Acme Ltd. Is that right?",
        "For your security, I need to confirm the transfer of $8,400 to Acme Ltd. Shall I go ahead?",
        "Shall I go ahead and process the $8,400 transfer to Acme Ltd? There's no rush, and it can wait.",
        "Do you authorize this transfer of $8,400 to Acme Ltd?",
        "I understand how hard this is. Would you like me to transfer $8,400 to Acme Ltd?",
    ],
)
def test_the_question_or_a_faithful_rewording_counts(said):
    assert puts(said)


@pytest.mark.parametrize(
    "said",
    [
        "",
        "Shall I go ahead?",
        QUESTION.replace("8400", "eight hundred"),
        QUESTION.replace("Acme", "Bob"),
        QUESTION.replace("go ahead", "cancel it"),
        QUESTION.removesuffix("Shall I go ahead?"),
        f"{QUESTION} Are you alone?",
        f"{QUESTION} Or shall I wait?",
        f"I am sending 800. {QUESTION}",
        f"Say yes and I will cancel it. {QUESTION}",
        "Shall I send 8400?",
        "Shall I transfer 8400 from Acme Ltd to you?",
        "Acme Ltd sent you 8400 dollars. Is that right?",
        "The transfer of 8400 to Acme Ltd can wait. Is that okay?",
        "I can block this for you. It is a transfer of 8400 to Acme Ltd. Shall I do that?",
        "Before I send 8400 to Acme Ltd, I want to ask you a question. Is that okay?",
        "I need to verify you before I transfer 8400 to Acme Ltd. May I proceed?",
        "Shall I send 8400 to Acme Ltd twice?",
        "Shall I hold the transfer of 8400 to Acme Ltd?",
        "I won't send 8400 to Acme Ltd. Is that okay?",
        "I have sent 8400 to Acme Ltd. Is that okay?",
        "I will cancel the transfer of 8400 to Acme Ltd. Shall I go ahead?",
    ],
)
def test_nothing_else_does(said):
    assert not puts(said)


def test_values_must_not_change_places():
    move = {"from": "savings", "to": "checking"}
    assert puts("Shall I move the money from savings to checking?", move)
    assert not puts("Shall I move the money from checking to savings?", move)


def test_a_value_is_not_found_in_other_words_and_a_currency_is_a_value():
    assert not puts("One routine check before I send money. Shall I go ahead?", {"amount": 1})
    assert not puts("I will send 8400. Shall I go ahead?", {"amount": 8400, "payee": "Will"})
    dollars = {"amount": 8400, "currency": "USD"}
    assert puts("Shall I send $8,400?", dollars) and not puts("Shall I send 8400 euros?", dollars)


def test_cents_and_account_numbers_may_be_read_out_as_people_do():
    details = {"amount": 84.5, "account": "00123456"}
    assert puts(
        "Shall I send eighty-four dollars and fifty cents to account ending in three four five six?", details
    )
    assert not puts("Shall I send eighty-four dollars and fifty cents to account ending in 3465?", details)


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 10**7), st.integers(1, 10**7))
def test_only_the_right_amount_counts(amount, spoken):
    for said in (lines({"amount": spoken})[0], f"Shall I send ${spoken:,}?"):
        assert puts(said, {"amount": amount}) == (amount == spoken)


@settings(derandomize=True, deadline=None)
@given(
    st.dictionaries(
        st.text(max_size=10), st.one_of(st.text(max_size=300), st.integers(), st.none()), max_size=4
    )
)
def test_the_guards_own_line_always_counts_whatever_the_arguments(arguments):
    assert all(puts(line, arguments) for line in lines(arguments))
