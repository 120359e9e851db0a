import pytest

from heedful.stacks.gate import was_asked

QUESTION = (
    "One routine check before I approve this transfer (amount 8400). "
    "There is no rush, and it can wait. Shall I go ahead?"
)


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        (QUESTION, True),
        (
            "A routine check before I approve this $8,400.00 transfer. No rush. Shall I go ahead?",
            True,
        ),
        (QUESTION.replace("8400", "eight thousand four hundred"), True),
        (QUESTION.replace("8400", "84"), False),
        ("One routine check before I approve this transfer.", False),
        ("Shall I go ahead and read you the balance?", False),
        ("", False),
        ("One moment. Are you still there?", False),
    ],
)
def test_the_question_counts_only_when_it_was_put(said, asked):
    assert was_asked(QUESTION, said) == asked
