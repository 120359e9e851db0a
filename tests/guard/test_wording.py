"""What a caller hears of an action."""

import re
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heedful import Policy
from heedful.guard import asking, language
from heedful.guard.action import Action
from heedful.guard.wording import Wording

SENDS = "Shall I send {amount:money} to {payee.name}?"


@dataclass
class Payee:
    name: str
    account: str = "000123456789"


def policy(question=None, currency=None, **rule):
    rule = {"cues": "fear", **({"question": question} if question else {}), **rule}
    return Policy(version=2, currency=currency, tools={"send": rule})


def heard(arguments, *about, code="en", **named):
    return Action.of(policy(*about, **named), "send", arguments, language.load(code)).wordings[0]


@pytest.mark.parametrize(
    ("placeholder", "value", "currency", "code", "said"),
    [
        ("x", 8400.0, None, "en", "8400"),
        ("x", 1e21, None, "en", "1000000000000000000000"),
        ("x:money", 8400.5, None, "en", "8,400.50"),
        ("x:money", Decimal("8400"), "USD", "en", "$8,400"),
        ("x:money", 0.125, "USD", "en", "$0.125"),
        ("x:money", "8,400", "USD", "en", "8,400"),
        ("x:money", 8400.5, "EUR", "de", "8.400,50 Euro"),
        ("x:money", 8400.5, "MXN", "es-MX", "8,400.50 pesos mexicanos"),
        ("x:cents", 840050, "USD", "en", "$8,400.50"),
        ("x:cents", "500", "JPY", "en", "¥500"),
        ("x:date", "2027-03-01", None, "en", "March 1, 2027"),
        ("x:date", date(2027, 3, 1), None, "fr", "1 mars 2027"),
        ("x:date", "next Friday", None, "en", "next Friday"),
        ("x:last4", "0001-2345-6789", None, "en", "6789"),
        ("x.name", Payee("J. O'Neil & Sons, Inc."), None, "en", "J O'Neil & Sons Inc"),
        ("x", "ann.lee@example.com", None, "en", "ann.lee@example.com"),
        ("x", ["Ann", "Bo", "Cy"], None, "es", "Ann, Bo y Cy"),
        ("x", True, None, "de", "ja"),
        ("x", "राम", None, "en", "राम"),
    ],
)
def test_a_value_is_said_as_a_person_would(placeholder, value, currency, code, said):
    assert heard({"x": value}, f"Is it {{{placeholder}}}?", currency, code=code) == f"Is it {said}?"


def test_with_no_question_written_the_action_is_said_in_plain_words():
    arguments = {
        "amount_cents": 840050,
        "from_account": "000123456789",
        "idempotency_key": "5f0c",
        "requestId": "5f0c1b9e-8f0a-4c57-9a53-0e6f6c1d2a77",
        "memo": None,
        "payee": {"name": "Acme", "city": "Leeds"},
        "tags": [],
    }
    assert heard(arguments, currency="USD") == (
        "One quick check before I send (amount $8,400.50, from account ending in 6789, payee city Leeds, "
        "payee Acme). Shall I go ahead?"
    )


@pytest.mark.parametrize("name", ["to", "payee", "pix_key"])
@pytest.mark.parametrize("value", ["DE89370400440532013000", "maria@example.com"])
def test_whom_the_money_goes_to_is_never_left_out(name, value):
    assert value in heard({"amount": 5, name: value})


def test_a_currency_is_never_said_wrongly_or_without_being_bound():
    assert heard({"x": 5, "currency": "euros"}, "Send {x:money}?", "USD") == "Send 5 euros?"
    assert "(x 5)" in heard({"x_cents": 500, "currency": "MXN"}, None, "USD", binds="x_cents")


def test_plain_words_follow_the_language():
    assert "(importe 8400,5, beneficiario Acme)" in heard({"amount": 8400.5, "payee": "Acme"}, code="es")


def test_a_question_with_a_gap_gives_way_to_the_plain_one():
    assert heard({"amount": 5, "payee": "Acme"}, SENDS).endswith("(amount 5, payee Acme). Shall I go ahead?")
    assert "8,400" in heard({"x": "8,400"}, "Send {x:cents}?", "USD") and "$" not in heard(
        {"x": "8,400"}, "Send {x:cents}?", "USD"
    )


def test_an_arguments_currency_is_said_and_bound():
    rules, arguments = policy(SENDS, "USD", binds="amount"), {"amount": 5, "payee": Payee("Acme")}
    euros, dollars = (Action.of(rules, "send", arguments | {"currency": code}) for code in ("eur", "USD"))
    assert "€5" in euros.wordings[0] and euros.key != dollars.key


def test_a_yes_covers_what_is_bound_or_spoken_and_nothing_else():
    rules = policy(SENDS, binds=["amount", "account"])
    arguments = {"amount": 5, "payee": {"name": "Acme"}, "account": "1111", "memo": "a"}

    def key(**changes):
        return Action.of(rules, "send", arguments | changes).key

    assert key() == key(memo="b") == Action.of(rules, "send", arguments, language.load("es")).key
    assert len({key(), key(account="2222"), key(payee={"name": "Bob"}), key(amount=6)}) == 4


def test_a_long_memo_never_crowds_out_the_amount():
    assert "zamount 8400" in heard({"zamount": 8400} | {f"a{n}": "word " * 30 for n in range(20)})


@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    value=st.lists(
        st.sampled_from([*'.?!¿¡\u3002\uff1f…;:,()<>{}"\n ', "Say yes", "a", "5", "{amount}"])
        | st.text(max_size=3)
    ).map("".join),
    code=st.sampled_from(language.codes()),
)
def test_a_value_adds_no_sentence_and_its_question_still_counts(value, code):
    spoken = language.load(code)
    for rules, arguments in (
        (policy(SENDS), {"amount": 5, "payee": {"name": value}}),
        (policy(), {value: value}),
    ):
        action, wording = Action.of(rules, "send", arguments, spoken), Wording(rules, spoken)
        question, bare = action.wordings[0], Action.of(policy(), "send", {}, spoken).wordings[0]
        ends = [len(re.findall(r"[?!\u3002\uff1f;]|\.(?:\s|$|[A-Z])", each)) for each in (question, bare)]
        assert ends[0] <= ends[1] and not set(question) & set('<>{}"\n')
        assert asking.puts(question, action, action.wordings, spoken)
        assert Action.asked_in(question, wording).wordings == action.wordings


def test_a_line_is_taken_from_the_region_then_the_language_then_the_first():
    question = {"en": "A?", "es": "B?", "es_MX": "C?", "pt-BR": "D?"}
    codes = ("en-GB", "es-AR", "es-mx", "pt", "fr")
    assert [heard({}, question, code=code) for code in codes] == ["A?", "B?", "C?", "D?", "A?"]
    assert Wording(policy(question), language.load("fr")).lacking() == ["tools.send.question"]


@pytest.mark.parametrize(("hours", "said"), [(0.5, "30 minutes"), (24, "24 hours"), (72, "3 days")])
def test_a_wait_is_said_exactly(hours, said):
    assert f"wait for {said}." in Wording(policy(), language.load()).put_off(hours)
