"""The tutorial's steps print what its page shows."""

import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

from support import ROOT, heedful

PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL)
DECISION = re.compile(r"approve_transfer: \w+")


def test_each_step_prints_what_the_page_shows(tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names, compared = {}, 0
    for (kind, code), (next_kind, shown) in pairwise([*BLOCKS, ("", "")]):
        if kind == "toml":
            Path("policy.toml").write_text(code, encoding="utf-8")
            continue
        if kind == "python":
            exec(code, names)
            assert capsys.readouterr().out == shown
        elif code.startswith("heedful hear"):  # without the recogniser, which would be a download
            printed = heedful(*shlex.split(code)[1:], "--no-words").stdout
            assert DECISION.findall(printed) == DECISION.findall(shown)
        elif code.startswith("heedful"):
            assert heedful(*shlex.split(code)[1:]).stdout.split() == shown.split()
        else:
            continue
        compared += next_kind == "text"
    assert compared == PAGE.count("```text") > 0
