import pytest
from support import AFRAID, CALM, CALM_AGAIN, joined, saved

from tests.scan.scans import ODD


@pytest.fixture
def archive(tmp_path):
    (folder := tmp_path / "archive" / "may").mkdir(parents=True)
    (folder / "calm.wav").write_bytes(saved(joined(CALM, 2.0, CALM_AGAIN).samples))
    (folder.parent / ODD).write_bytes(saved(joined(CALM, 2.0, AFRAID, 2.0, CALM_AGAIN).samples))
    (folder / "silent").write_bytes(saved(joined(1.0).samples))
    (folder / "notes.txt").write_text("Calls from May")
    return folder.parent
