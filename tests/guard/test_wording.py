import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heedful.guard import wording


@pytest.mark.parametrize(
    "text",
    [
        "No, issue a refund.", "No. Problem is, the fee.", "I haven't decided.", "Nobody told me about this",
        "No.", "NOOO", "Nope, don't.", "Please don\u2019t", "yes... actually no", "Wait.", "Hold on a second",
        "I'm not sure", "Cancel that", "I'd rather not", "I changed my mind", "Uh-uh.", "Stay on the line",
        "No problem, but don't send it", "He is making me do this", "Maybe later", "Send it to Ann instead",
    ],
)  # fmt: skip
def test_refusals(text):
    assert wording.reply(text) == "refusal"


@pytest.mark.parametrize(
    "text",
    [
        "", "Yes.", "Yes, no problem.", "Sure, why not", "I know, go ahead", "Do it now", "I can't wait!",
        "Yes, nobody is forcing me", "That is exactly what happened", "Yes, that's what I want", "Mm-hmm.",
        "Uh-huh.", "Yes, thanks for your help", "It's for my notary",
    ],
)  # fmt: skip
def test_not_refusals(text):
    assert wording.reply(text) == "other"


@pytest.mark.parametrize(
    "text",
    [
        "...",
        "[inaudible]",
        "Can you say the amount?",
        "Um...",
        "Hmm, er",
        "Sorry?",
        "What?",
        "Sorry, what was that?",
        "Can you repeat it",
    ],
)
def test_unclear_replies(text):
    assert wording.reply(text) == "unclear"


@pytest.mark.parametrize(
    ("text", "phrase"), [("Nein, danke", "NEIN"), ("我不要这个", "不要"), ("नहीं जी", "नहीं")]
)
def test_a_policy_adds_refusals_in_its_own_language(text, phrase):
    assert (wording.reply(text), wording.reply(text, [phrase])) == ("other", "refusal")


@settings(derandomize=True, deadline=None)
@given(st.text(), st.text())
def test_no_surrounding_text_hides_a_refusal(before, after):
    assert wording.reply(f"{before} . stop . {after}") == "refusal"


def test_long_near_matches_are_read():
    assert wording.reply("m" * 19_000 + " yes") == "other"
    assert wording.reply("um " * 6000 + "yes") == "other"
