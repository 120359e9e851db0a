import pytest
from in_process import command
from support import ROOT, heedful

UNION, CASES = ROOT / "examples/credit_union.toml", ROOT / "examples/credit_union_cases.csv"


def test_the_starter_is_written_once_and_says_what_a_caller_would_hear(tmp_path):
    heedful("policy", "new", cwd=tmp_path)
    assert "exists already" in heedful("policy", "new", cwd=tmp_path, status=1).stderr
    said = heedful(
        "policy", "check", "policy.toml", "amount=84.5", "payee=Ann", "new_payee=false", cwd=tmp_path
    ).stdout
    assert "asks (en): Shall I send $84.50 to Ann?" in said and "fear: allow" in said and "asks (es)" in said


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: "Our cases\r\n\r\n" + text.replace("\n", "\r\n\r\n").replace("false", "FALSE"),
        lambda text: text.replace("tool,cues,amount_cents", "Tool, Cues, Amount_Cents").replace(
            ",check,", ",Check,"
        ),
    ],
)
def test_the_examples_cases_pass_however_they_are_saved(saved, tmp_path):
    (file := tmp_path / "cases.csv").write_bytes(saved(CASES.read_text()).encode())
    results, _ = command("policy", "check", UNION, "--cases", file)
    assert len(results) == 10 and all(each["passed"] for each in results)


@pytest.mark.parametrize(
    ("row", "told"),
    [
        ("send_money,,5,check", "line 2: send_money: expected check, and got allow"),
        ("send_mony,,5,allow", "did you mean 'send_money'"),
        ("send_money,feer,5,allow", "did you mean 'fear'"),
        ("send_money,,5,hold", "expect must be"),
        ("", "no case"),
    ],
)
def test_a_case_that_fails_or_is_miswritten_fails_the_job(row, told, tmp_path):
    (file := tmp_path / "cases.csv").write_text(f"tool,cues,amount_cents,expect\n{row}")
    done = heedful("policy", "check", UNION, "--cases", file, status=1)
    assert told in done.stdout + done.stderr
