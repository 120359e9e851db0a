import json
import tomllib

import jsonschema
import pytest
from support import ROOT

from heedful import Policy, PolicyError
from heedful.guard.policy import PRESETS, STARTER
from heedful.records import CUES

CLEAN = '[thresholds]\nfear = 0.7\n\n[tools.pay]\ncues = ["fear"]\n'


def load(tmp_path, content):
    file = tmp_path / "mine.toml"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Policy.load(file)


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("fear", "Fear"),
        CLEAN.replace('["fear"]', '" fear"'),
        "# Our policy\n\n" + CLEAN,
    ],
)
def test_a_policy_as_typed_reads_like_the_clean_one(tmp_path, typed):
    assert load(tmp_path, typed) == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("colour = 1", "colour: unknown key"),
        (CLEAN + "cuez = []", "tools.pay.cuez: unknown key"),
        (CLEAN.replace('"fear"', '"feer"'), "unknown value 'feer'"),
        (CLEAN.replace("fear =", "panic ="), "unknown value 'panic'"),
        (CLEAN.replace("0.7", "70"), "thresholds.fear"),
        (CLEAN.replace("0.7", "nan"), "thresholds.fear"),
        (CLEAN + 'question = "Sure?"', "{action}"),
        (CLEAN + 'question = "{action} {amount}?"', "no other placeholder"),
        (CLEAN.replace("0.7", "true"), "thresholds.fear"),
        ("version = 3", "version: unknown value 3"),
        ("[tools", "not readable as TOML"),
        ("x = " + "[" * 5000, "not readable as TOML"),
        ("", "empty"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("#" * 1_000_001, "larger than"),
    ],
    ids=range(15),
)
def test_a_mistake_gets_one_line_that_names_it(tmp_path, content, cause):
    with pytest.raises(PolicyError) as raised:
        load(tmp_path, content)
    assert cause in str(raised.value)
    assert "\n" not in str(raised.value)


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(PolicyError, match=r"'bankng'.*banking, sales, welfare"):
        Policy.load("bankng")


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_survives_being_written_and_read(tmp_path, name):
    policy = Policy.load(name.upper())
    assert load(tmp_path, policy.to_toml()) == policy


SECOND = """version = 2
signals = ["risk"]

# question.en = "not this line"
[tools.other]
cues = ["fear"]
when = "amount > 5"
question.en = "Sure?"

[tools.send]
cues = ["fear", "risk"]
when = "amount > 500"
question.en = "Send {amount:money}?"
thresholds = { fear = 0.4 }
"""


@pytest.mark.parametrize(
    ("right", "wrong", "told"),
    [
        ('> 500"', '> 500 or new"', "line 12: tools.send.when: cannot read 'amount > 500 or new': write ||"),
        (
            'when = "amount > 500"',
            'wehn = "a"',
            "line 12: tools.send.wehn: unknown key; did you mean 'when'?",
        ),
        (
            '"fear", "risk"',
            '"fear", "rsik"',
            "line 11: tools.send.cues: unknown value 'rsik'; did you mean 'risk'?",
        ),
        (":money", ":mony", "line 13: tools.send.question.en: unknown format 'mony'; did you mean 'money'?"),
        ("{amount:money}", "{amount[0]}", "line 13: tools.send.question.en: {amount[0]} is no placeholder"),
        (
            'question.en = "Send',
            'question.english = "Send',
            "line 13: tools.send.question.english: not a language",
        ),
        ("{ fear =", "{ sarcasm =", "line 14: tools.send.thresholds.sarcasm: 'sarcasm' is not among"),
        ("0.4 }", '0.4 }\ncurrency = "USD"', "line 15: tools.send.currency: unknown key; move it above"),
        ('cues = ["fear", "risk"]\n', "", "line 10: tools.send.cues: nothing holds this tool"),
        ("version = 2", "", "line 2: signals: this needs version = 2"),
        ('["risk"]', '["risk", "fear"]', "line 2: signals: 'fear' is the name of a cue"),
        ('["risk"]', '["risk"]\ncurrency = "dollars"', "line 3: currency: unknown currency"),
        ('["risk"]', '["risk"]\nkeypad.duress = 1', "line 3: keypad.duress: it must be one key"),
        ('["risk"]', '["risk"]\nlines.plainer = "Yes?"', "line 3: lines.plainer: it must hold {action}"),
        ("{amount:money}", "{amount", "line 13: tools.send.question: a brace has no partner"),
        (
            "thresholds =",
            'binds = "amount, payee.name"\nthresholds =',
            "line 14: tools.send.binds: an argument binds whole",
        ),
    ],
    ids=range(16),
)
def test_a_mistake_in_version_2_names_its_line_and_its_fix(tmp_path, right, wrong, told):
    with pytest.raises(PolicyError) as raised:
        load(tmp_path, SECOND.replace(right, wrong))
    assert told in str(raised.value)


def test_version_2_is_as_quiet_as_banking_and_version_1_is_as_it_was(tmp_path):
    banking, second = Policy.load("banking"), load(tmp_path, SECOND)
    assert [second.threshold(cue) for cue in CUES] == [banking.threshold(cue) for cue in CUES]
    assert load(tmp_path, CLEAN).threshold("distress") == 0.5
    assert Policy.load(ROOT / "tests/stored/policy-v1.toml").id == "banking@6aa29f3c"


@pytest.mark.parametrize(
    "file", [STARTER, ROOT / "examples/credit_union.toml", ROOT / "tests/stored/policy-v2.toml"]
)
def test_the_published_schema_takes_our_own_policies_and_they_survive_being_written(file, tmp_path):
    schema = json.loads((ROOT / "docs/policy.schema.json").read_text())
    assert schema == Policy.file_schema()
    jsonschema.validate(table := tomllib.loads(file.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(table | {"signal": []}, schema)
    assert load(tmp_path, Policy.load(file).to_toml()) == Policy.load(file)
