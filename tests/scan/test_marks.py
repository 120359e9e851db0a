"""Marks, the queue, and marks from a spreadsheet."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest
from made_scan import made_scan
from support import ROOT, heedful

from heedful import DataError
from heedful.scan import marks
from heedful.scan.folder import Folder
from heedful.scan.marks import DRAWN, GIVEN, Mark
from heedful.scan.queue import Queue

MANY = [
    f"{kind}{n}.wav" for kind, count in [("held", 30), ("near", 60), ("other", 300)] for n in range(count)
]


def mark(file="held.wav", start=6.0, end=7.0, cue="fear", stratum="held"):
    return Mark(file=file, start=start, end=end, cue=cue, stratum=stratum)


def given(file, start, end, cue):
    return mark(file, start, end, cue, "given")


def order(store, made=()):
    return [call.source.name for call in Queue(store).unmarked(made)[1]]


@pytest.fixture
def store(tmp_path):
    return made_scan(tmp_path, tmp_path / "out", ["held.wav", "may/near.wav", "a/other.wav", "b/other.wav"])


@pytest.fixture
def table(tmp_path):
    def write(*rows):
        (path := tmp_path / "marks.csv").write_bytes("\r\n".join(rows).encode("utf-8-sig"))
        return path

    return write


def test_version_1_opens_and_is_still_what_is_written(tmp_path):
    out, stored = Folder(str(tmp_path)), (ROOT / "tests/stored/marks-v1.jsonl").read_bytes()
    out.write(DRAWN, stored)
    found = marks.read(out)
    assert found == [
        mark("may/held.wav"),
        mark("caf\u00e9.wav", 0.32, 2.5, "unsure", "other"),
        given("1001.wav", None, None, "pressure"),
    ]
    marks.add(out, GIVEN, found)
    assert out.read(GIVEN) == stored
    assert duckdb.sql(f"select cue from '{tmp_path}/{GIVEN}' where start is null").fetchall() == [
        ("pressure",)
    ]


def test_a_mark_replaces_only_those_of_its_moment_in_its_own_file(store):
    out, others = store.folder, [mark(start=1.0, end=2.0), mark("may/near.wav")]
    marks.add(out, DRAWN, [mark(), *others])
    marks.add(out, GIVEN, [listed := given("held.wav", 6.0, 7.0, "pressure")])
    marks.add(out, DRAWN, [again := mark(start=6.2, end=7.1, cue="none")])
    assert marks.read(out) == [*others, again, listed]
    marks.remove(out, DRAWN, "held.wav", 6.2)
    assert marks.read(out) == [*others, listed]


def test_marks_made_at_once_are_all_kept(store):
    made = [mark(f"{number}.wav") for number in range(40)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda each: marks.add(store.folder, DRAWN, [each]), made))
    assert set(marks.read(store.folder)) == set(made)


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ('{"version":1,"file":"held.w', "Invalid JSON"),
        (mark().model_dump_json().replace(":1,", ":2,"), "version: unknown value 2"),
        (mark().model_dump_json().replace("7.0", "5.0"), "give a start and a later end"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_left_as_it_is(store, line, why):
    store.folder.write(DRAWN, content := f"{mark().model_dump_json()}\r\n\r\n{line}".encode("utf-8-sig"))
    with pytest.raises(DataError, match=f"drawn.jsonl in .*, line 3: {why}"):
        marks.add(store.folder, DRAWN, [mark("may/near.wav")])
    assert store.folder.read(DRAWN) == content


def test_marks_past_the_limit_are_refused(store, table, monkeypatch):
    monkeypatch.setattr(marks, "MAX_MARKS", 1)
    marks.add(store.folder, DRAWN, [mark()])
    with pytest.raises(DataError, match="over 1 marks"):
        marks.add(store.folder, DRAWN, [mark("may/near.wav")])
    with pytest.raises(DataError, match="over 1 rows"):
        marks.from_csv(table("file,cue", "held,fear", "near,none"), store)
    assert marks.read(store.folder) == [mark()]


def test_the_queue_takes_the_strata_in_shuffled_rounds_whatever_the_order_of_the_scan(tmp_path):
    store = made_scan(tmp_path, tmp_path / "out", [*MANY, "silent.wav"])
    names, queue = order(store), Queue(store)
    assert queue.sizes() == {"held": 30, "near": 60, "other": 300}
    assert sorted(names) == sorted(MANY)
    rounds = Counter(tuple(queue[first + n].stratum for n in range(3)) for first in range(0, 90, 3))
    assert all(set(each) == {"held", "near", "other"} for each in rounds) and len(rounds) > 3
    assert all(name.startswith(queue.find(name).stratum) for name in names)
    assert names == order(made_scan(tmp_path, tmp_path / "backwards", MANY[::-1]))

    others = [name for name in names if name.startswith("other")]
    assert sum(MANY.index(name) >= 240 for name in others[:100]) == pytest.approx(50, abs=15)
    fewer = order(made_scan(tmp_path, tmp_path / "fewer", MANY[240:]))
    assert fewer == [name for name in others if name in fewer]


@pytest.mark.parametrize(("shift", "left"), [(0.3, 3), (-0.3, 3), (2.0, 4)])
def test_marks_outlive_a_restart_and_a_call_returns_only_for_another_moment(store, tmp_path, shift, left):
    names = order(store)
    marks.add(store.folder, DRAWN, [mark()])
    made_scan(tmp_path, tmp_path / "out", names, restart=True, shift=shift)
    assert marks.read(store.folder) == [mark()]
    assert len(order(store, [mark()])) == left


def test_a_spreadsheet_is_imported_and_rows_that_fit_nothing_are_named(store, table):
    path = table(
        "Checked in May;;;",
        " File ;TIME;Cue;Notes",
        "D:\\calls\\HELD.WAV;0:06,5;Frightened;she wept",
        ";;;",
        "near;2,8;second voice;",
        "a/other.wav;;none;",
        "other.wav;;fear;",
        "lost.wav;;fear;",
        "held.wav;10;fear;",
        "held.wav;14:30:00;fear;",
        "b/other.wav;;;",
    )
    for _ in range(2):
        done = heedful("review", store.folder.address, "--marks", path)
        assert marks.read(store.folder) == [
            given("held.wav", 6.0, 7.0, "fear"),
            given("may/near.wav", 1.0, 2.0, "second_voice"),
            given("a/other.wav", None, None, "none"),
        ]
    assert done.stdout == "Marks saved in marks/given.jsonl: 3\n"
    assert [line.partition("marks.csv")[2] for line in done.stderr.splitlines()] == [
        ", line 7: other.wav could be any of 2 recordings",
        ", line 8: lost.wav matches no recording in the scan",
        ", line 9: the caller of held.wav is not speaking at 10 s",
        ", line 10: 52200 s is after the end of held.wav",
        ", line 11: b/other.wav is given no cue",
        ": left out 5 of 8 rows",
    ]


@pytest.mark.parametrize(
    ("rows", "found"),
    [
        (["file", "held"], (None, None, "pressure")),
        (["file,label", "held,Confirmed fraud"], (None, None, "pressure")),
        (["file,start,end,cue", "held,12,99,can\u2019t tell"], (12.0, 15.0, "unsure")),
    ],
)
def test_lists_of_frauds_and_spans(store, table, rows, found):
    assert marks.from_csv(table(*rows), store, "pressure") == [given("held.wav", *found)]


@pytest.mark.parametrize(
    ("rows", "why"),
    [
        (["call,cue", "held,fear"], "no header with the columns file"),
        (["file", "held"], "line 2: there is no column named cue.*--cue"),
        (["file,cue", "held,fraud"], "line 2: 'fraud' is not a thing that can be heard.*--cue"),
        (["file,cue", "held,fear", "near,feer"], "line 3: 'feer' is not a cue; did you mean 'fear'"),
        (["file,cue", ",fear"], "line 2: the row names no file"),
        (["file,time,cue", "held,soon,fear"], "line 2: 'soon' is not a time"),
        (["file;time;cue", "held;6,500;fear"], "line 2: the comma in '6,500'"),
        (["file,timestamp,cue", "held,6,fear"], "rename the column 'timestamp' to 'time'"),
        (["file,start,end,cue", "held,7,6,fear"], "line 2: an end needs a start before it"),
        (["file,cue", "lost,fear"], "no row marks a call of this scan; line 2: lost matches no recording"),
        (["file,cue"], "no row marks a call"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line(store, table, rows, why):
    with pytest.raises(DataError, match=why):
        marks.from_csv(table(*rows), store)
