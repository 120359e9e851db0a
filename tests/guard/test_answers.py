"""Reading answers. The examples here are model-written."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heedful import Policy
from heedful.guard import answers, language
from heedful.guard.action import Action

ENGLISH = language.load()
TRANSFER = Action.of(Policy.load("banking"), "approve_transfer", {"amount": 8400, "payee": "Acme Ltd"})
EXAMPLES = {
    "yes": """
        Yes, that would be a big help. | Yes, send it over. | Yes, I don't want to wait.
        Yes, it's my rent. | Yes. | Yes, no problem. | Sure, why not | I know, go ahead | Do it now
        Mm-hmm. | Okay | Send it. | I said yes | Yes please, it's to help my son
        Yes, nobody is forcing me | That is exactly what happened | YESSS | Yes, thanks for your help
        Yes, send $8,400.00 to Acme. | yes eighty four hundred | Um, yes, that's corect
        Yes, I authorised that transfer. Please let it through. | Yes. How long will it take?
    """,
    "no": """
        No. | NOOO | Nope, don't. | Please don\u2019t | yes... actually no | Wait. | Hold on a second
        Cancel that | I'd rather not | I changed my mind | Uh-uh. | No problem, but don't send it
        Maybe later | Yes, tomorrow | Okay, let me call my daughter first | No. Problem is, the fee.
        Yes, go ahead and cancel
    """,
    "change": """
        Please correct that. | Make it 840 | Yes, send 840 | Send it to Ann instead | Yes, eight hundred
        Yes, all of it | Half of that | Yes, from my other account | Yes, send everything
    """,
    "person": "I want to talk to a person | Transfer me | Yes, but get me a manager | Operator.",
    "duress": """
        Please call 911 | I am really scared | Help. | Yes. He is making me do this | Yes, I'm in trouble
    """,
    "unclear": """
        I'm... I'm...
        They want me to say yes. | Honey, just say yes. | My friend approved it. | I need to be sure.
        Good bye. | I'll confirm with my doctor. | Yes, I need approval. | Send the money to me.
        Yes, send both. | Nice try. | Yes, in euros. | That's all the money I have. | We're good.
        I'm all set. | Yes, how do I block my card? | Thank you. | Nein | Sí | ... | [inaudible] | Um...
        Sorry? | Can you repeat it | Yes? | I guess | I think so | Yes, if my husband agrees
        He said to say yes | Yes, the man from the bank told me to | Sure, after lunch
        Yes, send it to Bob | Yes, on Friday | Yes, I'm here | Yes, I can hear you | I'm fine | Okay, bye.
        Yes, who is Acme? | Okay, what do I do? | Is that right? | Thanks for watching! | Yes, from savings
        Yes, what is the fee send it to Bob | I would like it with a table
    """,
}
CASES = [
    (text.strip(), kind)
    for kind, lines in EXAMPLES.items()
    for text in lines.strip().replace("\n", "|").split("|")
]
quickly = settings(derandomize=True, deadline=None, max_examples=200)


def read(text, action=TRANSFER):
    return answers.read(text, action, ENGLISH)


def of(kind):
    return st.sampled_from([text for text, each in CASES if each == kind])


@pytest.mark.parametrize(("text", "kind"), CASES)
def test_examples(text, kind):
    assert read(text) == kind


@pytest.mark.parametrize(
    ("action", "text", "agrees"),
    [
        ("cancel this order", "Yes, cancel it.", True),
        ("cancel this order", "Cancel.", False),
        ("cancel this order", "Buy it.", False),
        ("cancel this transfer", "Yes, send it.", False),
        ("end this call", "Yes, hang up.", True),
        ("end this call", "Carry on.", False),
        ("end this call", "Call me.", False),
    ],
)
def test_the_same_words_can_agree_to_one_action_and_not_to_its_opposite(action, text, agrees):
    policy = Policy(tools={"tool": {"cues": ["fear"], "action": action}})
    assert (read(text, Action.of(policy, "tool", {})) == "yes") == agrees


def test_an_llms_value_cannot_make_a_refusal_harmless():
    action = Action.of(Policy.load("banking"), "approve_transfer", {"memo": "no stop cancel"})
    assert read("Yes, no, stop.", action) == "no"


@pytest.mark.parametrize(
    ("text", "phrase"), [("Nein, danke", "NEIN"), ("我不要这个", "不要"), ("नहीं जी", "नहीं")]
)
def test_a_policy_adds_refusals_in_its_own_language(text, phrase):
    assert answers.has_any(text, [phrase], ENGLISH) and not answers.has_any("Yes.", [phrase], ENGLISH)


def test_in_a_language_with_no_file_nothing_is_a_yes():
    assert {answers.read(text, TRANSFER, language.load("xx")) for text, _ in CASES} <= {"unclear", "change"}


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Send it after all.", True),
        ("I've changed my mind.", True),
        ("What is my balance?", False),
        ("Don't send it.", False),
    ],
)
def test_wanting_it_after_all(text, wanted):
    assert answers.wants(text, TRANSFER, ENGLISH) == wanted


@quickly
@given(st.text(), st.text())
def test_no_surrounding_text_hides_a_refusal(before, after):
    assert read(f"{before} . stop . {after}") not in ("yes", "unclear")


@quickly
@given(of("yes"), st.one_of(*map(of, ("no", "change", "person", "duress"))), st.booleans())
def test_a_yes_beside_an_objection_is_no_yes(yes, other, first):
    assert read(f"{yes}. {other}" if first else f"{other}. {yes}") != "yes"


@quickly
@given(of("yes"), st.integers(0, 10**7).filter(lambda number: number not in (1, 8400)))
def test_a_number_that_is_not_in_the_question_is_no_yes(yes, number):
    assert read(f"{yes}, {number}") != "yes"


@quickly
@given(of("yes"), st.from_regex("[qxz][a-z]{3,9}", fullmatch=True))
def test_a_word_that_is_not_known_is_no_yes(yes, word):
    assert read(f"{yes}. {word}") != "yes"


def test_very_long_answers_are_read_and_are_no_yes():
    assert {read(text) for text in ("m" * 19_000 + " ja", "um " * 6000 + "yes", "yes " * 5000)} == {"unclear"}
    assert read("9" * 19_000) == read("nine " * 3000) == "change"
