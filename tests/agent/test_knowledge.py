import pytest
from matplotlib.figure import Figure

from heedful import DataError
from heedful.agent import Commonsense, Documents


def test_commonsense_knows_a_situation_told_in_other_words_and_is_silent_otherwise():
    assert "grief" in Commonsense().look_up("We buried my dad on Tuesday, he passed last week.")[0]
    assert "proud" in Commonsense().look_up("They finally gave me the promotion!")[0]
    assert Commonsense().look_up("What is the boiling point of water?") == []


def test_the_voice_settles_which_situation_the_words_are_about():
    words = "We're picking up our new puppy this afternoon."
    assert Commonsense().situation(words, {"happy": 0.9, "sad": 0.01}).feeling == "happy"
    assert Commonsense().situation("Yes, it was me. Send the money.", {}).feeling == "neutral"


def test_documents_are_found_by_meaning_under_their_headings(tmp_path):
    (tmp_path / "Help.MD").write_bytes(
        "\ufeff# Refunds\r\n\r\nThey take ten days.\r\n\r\n# Parking\r\n\r\nIt is free.".encode()
    )
    (tmp_path / "more").mkdir()
    (page := Figure()).text(0.1, 0.5, "The shop opens at nine and closes at five.")
    page.savefig(tmp_path / "more" / "hours.pdf")
    (tmp_path / "logo.png").write_bytes(b"\x89PNG")
    with pytest.warns(UserWarning, match="logo.png"):
        documents = Documents(tmp_path)
    assert documents.look_up("When do I get my money back?")[0] == "Refunds They take ten days."
    assert "nine" in documents.look_up("What are your opening hours?")[0]
    assert documents.look_up("Quantum chromodynamics") == []


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", b" \n", "no text"),
        ("a.txt", b"caf\xe9", "a.txt: not UTF-8"),
        ("a.pdf", b"no", "a.pdf: cannot be"),
    ],
)
def test_unreadable_documents_are_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match=cause):
        Documents(tmp_path)
