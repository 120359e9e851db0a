import pytest

from heedful import Policy, PolicyError
from heedful.guard.policy import PRESETS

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
        ("version = 2", "version: unknown value 2"),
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
