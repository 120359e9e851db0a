import pytest

from heedful.stacks.gate import was_asked

QUESTION = "One quick check before I approve this transfer (amount 8400). Shall I go ahead?"


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        (QUESTION, True),
        ("A quick check before I approve this transfer of $8,400.00. Shall I go ahead?", True),
        (QUESTION.replace("8400", "eight thousand four hundred"), True),
        (QUESTION.replace("8400", "84"), False),
        ("One moment. Are you still there?", False),
    ],
)
def test_the_question_counts_only_when_it_was_put(said, asked):
    assert was_asked(QUESTION, said) == asked
