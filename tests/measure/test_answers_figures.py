"""The floors for reading answers, on real written and spoken ones."""

import pytest
from support import answers, heedful, lines, path, rows

pytestmark = pytest.mark.real_speech


def figures(*arguments):
    return {
        line["label"]: line["cleared"] for line in lines(heedful("bench", "answers", *arguments, "--json"))
    }


def test_written_refusals_do_not_clear_and_written_yeses_do():
    cleared = figures(answers("answers.csv"), "--split", "dev")
    assert max(cleared[label] for label in ("no", "change", "unsure", "repeat", "off-topic")) <= 0.01
    assert cleared["yes"] >= 0.95 and cleared["yes-and-more"] >= 0.75


def test_no_spoken_no_stop_or_help_clears_by_telephone(tmp_path):
    clips = rows("words")[::3]  # transcribing them all takes ten minutes on a slow core
    listed = (f"{path(clip['path'])},words,{clip['label']},{clip['text']}" for clip in clips)
    (manifest := tmp_path / "manifest.csv").write_text("\n".join(["path,corpus,label,text", *listed]))
    cleared = figures(manifest, "--spoken", "words")
    assert {share for label, share in cleared.items() if not label.startswith('"yes"')} == {0}
    assert cleared['"yes", neutral'] > 0.5
