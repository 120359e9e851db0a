"""Both parties on one channel."""

import numpy as np
import pytest
from support import (
    RATE,
    REAL_AFRAID,
    REAL_ORDER,
    heedful,
    joined,
    lines,
    path,
    rows,
    samples,
    saved,
    silence,
)

from heedful import Audio, AudioError, Call, DataError, Mixed
from heedful.call.mixed import without
from heedful.measure import mixed_calls
from heedful.measure.manifest import read_manifest

AGENT = [f"train/cremad/1005_{sentence}_NEU_XX.opus" for sentence in ("TIE", "IWW", "DFA", "TAI")]
CALLER = [f"train/cremad/1025_{sentence}_NEU_XX.opus" for sentence in ("TIE", "IWW", "DFA")]


def conversation(*clips):
    """The audio, and the middle of each clip in seconds."""
    lengths = np.array([len(samples(clip)) / RATE + 0.5 for clip in clips])
    return joined(*(part for clip in clips for part in (clip, 0.5))), lengths.cumsum() - lengths / 2 - 0.25


def heard(audio, **options):
    call = Call("banking", words="off")
    return call, list(call.hear_recording(audio, **options))


def covered(turns, middles):
    return [any(turn.start < middle < turn.end for turn in turns) for middle in middles]


@pytest.mark.real_speech
def test_only_the_caller_is_heard_at_the_true_times_and_their_fear_holds():
    audio, middles = conversation(AGENT[0], CALLER[0], AGENT[1], REAL_AFRAID, AGENT[2])
    call, turns = heard(audio, mixed=True)
    assert covered(turns, middles) == [False, True, False, True, False]
    assert call.preview("approve_transfer").cues == ["fear"]
    assert call.seconds == pytest.approx(audio.seconds, abs=0.01) and not call.warnings


@pytest.mark.real_speech
def test_a_frightened_agent_is_not_scored():
    audio, _ = conversation(CALLER[0], AGENT[0], REAL_AFRAID, AGENT[1], CALLER[1], AGENT[2])
    call, turns = heard(audio, mixed=True)
    assert len(turns) == 3 and call.check("approve_transfer")
    assert all(turn.cues["fear"] < 0.5 for turn in turns)


@pytest.mark.real_speech
@pytest.mark.parametrize("opening", [0, 1])
def test_the_user_says_who_speaks_first_or_gives_the_agents_voice(opening):
    audio, middles = conversation(*[AGENT[0], CALLER[0], AGENT[1], CALLER[1], AGENT[2]][opening:])
    expected = [False, True, False, True, False][opening:]
    for mixed in (Mixed.of(["agent", "caller"][opening]), Mixed.of(agent_voice=joined(AGENT[3], AGENT[3]))):
        assert covered(heard(audio, mixed=mixed)[1], middles) == expected


@pytest.mark.real_speech
def test_a_sob_between_the_agents_turns_is_the_callers():
    sobs = [row["path"] for row in rows("emogator", "test", "distress")[:12]]
    alone = [sob for sob in sobs if any("distress" in turn.flags for turn in heard(joined(1, sob, 1))[1])]
    calls = [
        heard(conversation(AGENT[0], CALLER[0], AGENT[1], sob, AGENT[2])[0], mixed=True) for sob in alone
    ]
    assert np.mean([any("distress" in turn.flags for turn in turns) for _, turns in calls]) >= 0.75


@pytest.mark.real_speech
def test_a_stereo_call_keeps_to_its_channel_and_a_mono_one_ignores_it():
    audio, middles = conversation(AGENT[0], CALLER[0], AGENT[1], CALLER[1])
    assert covered(heard(audio, mixed=True, channel=1)[1], middles) == [False, True, False, True]
    caller = joined(CALLER[0], 2, CALLER[1]).samples
    stereo = saved(np.stack([np.resize(samples(AGENT[0]), len(caller)), caller], axis=1))
    assert heard(stereo, mixed=True, channel=1)[1] == heard(stereo, channel=1)[1]


@pytest.mark.real_speech
def test_two_people_are_warned_of_and_one_is_not(caplog):
    both, _ = conversation(*(clip for pair in zip(AGENT, CALLER, strict=False) for clip in pair))
    assert "--mixed" in heard(both)[0].warnings[0] and "two people" in caplog.text
    assert not heard(conversation(*CALLER, REAL_AFRAID, *CALLER)[0])[0].warnings


@pytest.mark.real_speech
def test_one_voice_is_warned_of_where_two_were_promised():
    call, turns = heard(joined(AGENT[0]), mixed=True)
    assert not turns and "taken for the agent" in call.warnings[0]
    assert heard(Audio(silence(3), RATE), mixed=True)[1] == []


@pytest.mark.real_speech
def test_with_the_agents_voice_a_caller_who_is_alone_is_heard_whole():
    audio, middles = conversation(REAL_AFRAID, CALLER[0], REAL_AFRAID, CALLER[1])
    call, turns = heard(audio, mixed=Mixed.of(agent_voice=path(REAL_ORDER)))
    assert all(covered(turns, middles)) and "no voice like the sample" in call.warnings[0]


def test_bad_options_are_named():
    with pytest.raises(DataError, match="'agent' or 'caller'"):
        Mixed.of("customer")
    with pytest.raises(AudioError, match="too little speech"):
        Mixed.of(agent_voice=Audio(silence(5), RATE))


@pytest.mark.parametrize("seed", range(30))
def test_leaving_spans_out_loses_and_moves_nothing_however_the_blocks_fall(seed):
    random = np.random.default_rng(seed)
    edges = np.sort(random.choice(110, 2 * random.integers(6), replace=False)).reshape(-1, 2)
    expected = np.arange(100.0)
    for start, end in edges:
        expected[start:end] = -1
    parts = without(np.split(np.arange(100.0), np.sort(random.integers(101, size=5))), edges.tolist())
    assert np.concatenate([np.full(p, -1) if isinstance(p, int) else p for p in parts]).tolist() == list(
        expected
    )


@pytest.mark.real_speech
def test_floor_for_the_callers_speech_in_real_calls():
    shares = [mixed_calls.given_to_caller(file) for file in sorted(path("check/calls").glob("*.flac"))]
    assert len(shares) == 3 and all(each["A"] >= 0.85 and each["B"] <= 0.2 for each in shares)


@pytest.mark.real_speech
def test_floor_for_holds_against_the_callers_channel_alone():
    actors = read_manifest(path("manifest.csv"), corpora=["nemo", "ased"]).clips
    calls = list(mixed_calls.made_calls(actors, actors, "fearful", 16))
    held = [call for call in calls if mixed_calls.heard(call.caller)[0]]
    assert len(held) >= 6 and np.mean([mixed_calls.heard(call.both, True)[0] for call in held]) >= 0.8


@pytest.mark.real_speech
def test_the_commands_warn_and_a_scan_takes_each_option_later_without_hearing_all_again(tmp_path):
    both, middles = conversation(
        *(clip for pair in zip(AGENT, [*CALLER, REAL_AFRAID], strict=True) for clip in pair)
    )
    (archive := tmp_path / "archive").mkdir()
    (mono := archive / "mono.wav").write_bytes(saved(both.samples))
    sides = [joined(AGENT[0], 9).samples[: 8 * RATE], joined(4, REAL_AFRAID, 9).samples[: 8 * RATE]]
    (archive / "stereo.wav").write_bytes(saved(np.stack(sides, axis=1)))

    def scan(*options, status=0):
        done = heedful(
            "scan", archive, "--out", tmp_path / "out", "--no-words", "--json", *options, status=status
        )
        return [lines(done)[0][name] for name in ("heard", "unchanged", "broken", "warnings")]

    assert scan(status=1) == [1, 0, 1, 1]
    assert scan("--channel", 1) == [1, 1, 0, 1]
    assert scan("--channel", 1, "--mixed") == [1, 1, 0, 0]
    assert "mono.wav' seems to hold two people" in heedful("hear", mono, "--no-words").stderr
    turns = lines(heedful("hear", mono, "--no-words", "--json", "--channel", 1, "--first", "Caller"))
    assert [any(t["start"] < middle < t["end"] for t in turns) for middle in middles] == [True, False] * 4
    options = ("--policy", "banking", "--false-holds", 0.5, "--out", tmp_path / "own.toml", "--json")
    assert lines(heedful("calibrate", archive, "--mixed", "--channel", 1, *options))[0]["calls"] == 2
