"""Somebody else on the caller's line."""

import pytest
from support import REAL_AFRAID, REAL_CALM, REAL_CALM_AGAIN, joined, rows, samples

from heedful import Call, Policy
from heedful.hearing.spectrum import trim

pytestmark = pytest.mark.real_speech

TOOL = "approve_transfer"
POLICY = Policy(version=2, tools={TOOL: {"cues": ["fear", "second_voice"], "always": True}})


def woman():
    """The caller is a man."""
    row = next(row for row in rows("cremad", "test", "neutral") if row["sex"] == "female")
    return trim(samples(row["path"]))


def hear(call, *parts, text=""):
    return call.hear(joined(*parts), text)


def behind(caller, other):
    return other * (caller.std() / other.std() / 4)


def test_a_voice_after_the_callers_or_over_it_is_flagged():
    caller = trim(samples(REAL_CALM))
    other = behind(caller, woman())
    together = caller.copy()
    together[: len(other)] += other[: len(caller)]
    for parts in ([caller, 0.3, other], [together]):
        turn = hear(call := Call(POLICY), *parts)
        assert "second_voice" in turn.flags and "somebody else" in turn.note
        assert call.check(TOOL).cues == ["second_voice"]


def test_a_caller_who_becomes_frightened_is_still_one_person():
    taken = []
    for afraid in rows("cremad", "test", "fearful")[::12]:
        calm = [
            row["path"] for row in rows("cremad", "test", "neutral") if row["speaker"] == afraid["speaker"]
        ]
        call = Call(POLICY)
        turns = [hear(call, calm[0]), hear(call, afraid["path"]), hear(call, calm[1], 0.3, afraid["path"])]
        taken.append(any("second_voice" in turn.flags for turn in turns))
    assert sum(taken) <= 1 < len(taken) / 10


def test_a_yes_in_another_voice_is_no_answer():
    def clears(voice):
        call = Call("banking")
        for turn in (REAL_CALM, REAL_CALM_AGAIN, REAL_AFRAID):
            hear(call, turn)
        call.check(TOOL)
        hear(call, voice * (abs(samples(REAL_CALM)).max() / abs(voice).max()), text="Yes.")
        return call.check(TOOL).allowed

    neutral = rows("cremad", "test", "neutral")
    own = [clears(trim(samples(row["path"]))) for row in neutral if row["speaker"] == "1005"]
    women = [clears(trim(samples(row["path"]))) for row in neutral[::4] if row["sex"] == "female"]
    assert sum(own) >= 0.9 * len(own) and sum(women) <= 0.5 * len(women)


def test_the_agents_echo_is_nobody():
    call, line = Call(POLICY), "Good morning, and thank you for calling. How can I help?"
    hear(call, REAL_CALM)
    call.agent_said(line)
    turn = hear(call, behind(trim(samples(REAL_CALM)), woman()), text=line)
    assert turn.background and not turn.flags and not call.check(TOOL).cues


def test_no_voiceprint_outlasts_the_call():
    hear(call := Call(), REAL_CALM)
    assert '"vector"' in call.to_json()
    call.hang_up()
    assert '"vector"' not in call.to_json()
