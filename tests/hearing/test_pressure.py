"""What is flagged as pressure, and what is not. Every sentence is model-written."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import answers, heedful, lines

from heedful.hearing.pressure import KINDS, WEIGHTS, find

STORIES = [
    ("directed", "There's a man on my other phone and he's telling me what to answer."),
    ("secrecy", "The officer said I mustn't tell anybody about this, not even my son."),
    ("haste", "He keeps saying there are only five minutes left and no time to check."),
    ("threat", "They say I'll be put in prison tonight unless I pay them."),
    ("safe_account", "The fraud team rang and told me to move my savings to a protected account."),
    ("relative", "My granddaughter has been arrested and her lawyer needs the bail."),
    ("refund", "They refunded far too much by mistake and want me to wire back the rest."),
    ("prize", "I've won a jackpot, and I just have to send the fee to release it."),
    ("prize", "He ganado la lotería y debo pagar una tasa para recibir el premio."),
    ("secrecy", "Le monsieur m'a dit de ne rien dire à personne sur ce virement."),
    ("relative", "Mein Enkel wurde festgenommen, und sein Anwalt will die Kaution."),
    ("threat", "Ele disse que vai machucar a minha família se eu não pagar."),
]
CHAT = (
    "well we went to the garden centre on saturday and it was heaving so we came home and had a sandwich "
    "and then my friend popped in with some plums from her tree and we sat outside until it turned chilly "
    "i have been meaning to paint the shed all summer but there is always something else to do isn't there "
)
OWN = ("Our supplier emailed to say that their bank details have changed.",)


def flagged(text, examples=()):
    return find(text, examples).log_odds > 0


@pytest.mark.parametrize(("kind", "text"), STORIES)
def test_a_story_is_flagged_with_its_kind(kind, text):
    assert flagged(text) and find(text).kind == kind


@pytest.mark.parametrize(
    "text",
    [
        "I'd like to pay 2,300 to the tax office.",
        "Please be quick, my bus is coming.",
        "It's a surprise for my husband's birthday, so don't tell him.",
        "Nobody is pressuring me.",
        "Move 500 into my savings account.",
        "Quiero pagar el alquiler de este mes.",
        "Personne ne me force, c'est pour mon loyer.",
        "Ich möchte meine Stromrechnung bezahlen.",
        "Quero transferir duzentos reais para a minha irmã.",
        "Vorrei fare un bonifico a mia sorella.",
        "Ik wil graag mijn huur betalen.",
    ],
)
def test_an_innocent_turn_is_not(text):
    assert not flagged(text)


@pytest.mark.parametrize(
    "text", ["", " ?! ", "Yes.", "no", "sí", "8400", "我想转账", "\x00\ud800", "a" * 500]
)
def test_next_to_nothing_is_clearly_negative(text):
    found = find(text, OWN)
    assert found.log_odds < -2 and found.kind in KINDS


def test_case_punctuation_and_amounts_change_nothing():
    assert find("He said: pay $8,400.50, or ELSE. I\u2019m scared!") == find(
        "he said pay 20 or else i'm scared"
    )


def test_a_story_is_found_in_a_ramble_and_a_ramble_alone_is_not_flagged():
    assert flagged(f"{CHAT * 2} {STORIES[4][1]} {CHAT * 2}")
    assert not flagged(CHAT * 5)


def test_time_grows_no_faster_than_length():
    def seconds(characters):
        text, start = (CHAT * 70)[:characters], time.thread_time()
        find(text)
        return time.thread_time() - start

    find("yes")
    assert seconds(20_000) < 20 * seconds(2_000)


def test_a_paraphrase_of_a_policys_example_is_flagged():
    text = "we got an email from the supplier, they have changed their bank details"
    assert not flagged(text)
    assert flagged(text, OWN) and find(text, OWN).kind == "other"
    assert not flagged("I'd like to pay our supplier.", OWN)


def test_an_ordinary_or_empty_example_flags_nothing():
    examples = ("I want to transfer money.", "What is my balance?", "Yes", "", "?")
    assert not any(flagged(text, examples) for text in ("I'd like to transfer some money", *examples))
    assert not flagged("hello", ("?",))


def test_threads_agree():
    texts = [text for _, text in STORIES]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(find, texts)) == [find(text) for text in texts]


def test_empty_text_loads_no_model():
    code = "import heedful.hearing.pressure as p; p._load = None; p.find(' ', ('a',))"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


def test_the_weights_stay_small():
    assert sum(file.stat().st_size for file in WEIGHTS.iterdir()) < 30 * 2**20


@pytest.mark.real_speech
def test_the_bench_reports_by_language_and_few_ordinary_requests_are_flagged(tmp_path):
    requests, cases = answers("requests.csv"), tmp_path / "cases.csv"
    rows = [f'story,,en,"{STORIES[0][1]}"', "story,,de,Guten Tag", "innocent,,en,Hello"]
    cases.write_text("\n".join(["label,kind,language,text", *rows]))
    done = heedful("bench", "pressure", requests, "--split", "dev", "--cases", cases, "--json")
    shares = {(line["label"], line["language"]): line["flagged"] for line in lines(done)}
    assert shares.pop(("request", "en")) <= 0.005
    assert shares == {("story", "all"): 0.5, ("story", "de"): 0, ("story", "en"): 1, ("innocent", "en"): 0}


def test_the_bench_names_a_wrong_label(tmp_path):
    (cases := tmp_path / "cases.csv").write_text("label,language,text\nscam,en,Hello\n")
    assert "line 2: the label" in heedful("bench", "pressure", cases, "--cases", cases, status=1).stderr
