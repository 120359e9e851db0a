import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heedful import Policy
from heedful.guard import cases
from heedful.guard.action import as_json
from heedful.guard.conditions import checked, work_out

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)
RULE = {"cues": ["fear"], "when": "amount > 500 || new_payee", "always": "amount > 5000"}
POLICY = Policy(version=2, facts=["new_payee"], tools={"send": RULE})


@pytest.mark.parametrize(
    ("condition", "values", "result"),
    [
        ("amount > 500", {"amount": 500.5}, True),
        ("amount > 500", {"amount": 500}, False),
        ("amount + today > 500", {"amount": 84.5, "today": 200}, False),
        ("amount * 2 > 500", {"amount": 200.0}, False),
        ("amount / 100.0 > 5", {"amount": 550}, True),
        ("payee.country != 'US'", {"payee": {"country": "US"}}, False),
        ("zip in ['10001', '10002']", {"zip": "10001"}, True),
        ("memo.contains('a and b')", {"memo": "c"}, False),
        ("items.exists(each, each.price > 5)", {"items": [{"price": 1}]}, False),
        ("amount * 2 > 500", {"amount": 84.5}, False),
        ("amount / balance > 0.5", {"amount": 900, "balance": 1000}, True),
        ("cents / 100 > 500", {"cents": 50050}, True),
        ("size(items) + 1 > 2 && items[0] % 2 == 1", {"items": [1, 2]}, True),
        ("day < '2027-01-01'", {"day": "2026-12-31"}, True),
        ("new_payee == true", {"new_payee": 1}, None),
        ("'10001' == zip", {"zip": 10001}, None),
        ("amount > limit && kind == 'wire'", {"amount": "8400", "limit": "900", "kind": "wire"}, None),
        ("amount > 500", {}, None),
        ("amount > 500", {"amount": "8,400"}, None),
        ("amount == 500", {"amount": "500"}, None),
        ("amount == 500", {"amount": None}, None),
        ("amount > 500", {"amount": float("nan")}, None),
        ("new_payee", {"new_payee": "false"}, None),
        ("amount > 500 || new_payee", {"amount": 5}, None),
        ("payee.country != 'US'", {"payee": "Acme"}, None),
    ],
)
def test_what_a_condition_comes_to(condition, values, result):
    assert work_out(checked(condition), values) is result


@pytest.mark.parametrize(
    ("condition", "fix"),
    [
        ("amount > 5 and new", "write && for and"),
        ("amount > 5 OR new", "write || for or"),
        ("not known", "write ! for not"),
        ("amount = 5", "write == to compare"),
        ("amount => 5", "write >= or <="),
        ("amount > $500", "digits alone"),
        ("amount > 8,400", "digits alone"),
        ("amount > '500'", "without quotes"),
        ("new == True", "lower case"),
        ("5 < amount < 9", "two values at a time"),
        ("{amount} > 5", "without braces"),
        ("len(memo) > 5", "no function 'len'"),
        ("amount + 5", "neither true nor false"),
        ("500", "neither true nor false"),
        ("amount >", "at character 9"),
        ("", "write CEL"),
    ],
)
def test_a_slip_is_refused_with_its_fix(condition, fix):
    with pytest.raises(ValueError, match=fix.replace("|", r"\|")):
        checked(condition)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(amount=JSON, new_payee=JSON, afraid=st.booleans())
def test_only_a_real_small_amount_gets_past_the_conditions(amount, new_payee, afraid):
    values = as_json({"amount": amount, "new_payee": new_payee})
    verdict = cases.decide(POLICY, "send", values, {"fear": afraid}, "en")
    is_number = type(amount) in (int, float) and abs(amount) < 2**63
    passes = is_number and (amount <= 500 and new_payee is False if afraid else amount <= 5000)
    assert verdict.allowed == passes


def test_an_argument_never_stands_in_for_a_fact():
    when = RULE["when"]
    assert when not in POLICY.work_out("send", {"amount": 5, "new_payee": False}, {})
    assert POLICY.work_out("send", {"amount": 5, "new_payee": False}, {"new_payee": True})[when]
