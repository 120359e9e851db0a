"""`heedful serve`, on loopback."""

import json
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest
from patient import http
from phone import pcm, phone
from replicas import hook
from support import AFRAID, CALM, ORDER, heedful, joined, lines, path, samples, saved, serving, until
from websockets.exceptions import ConnectionClosed, InvalidStatus

from heedful import Call, Policy
from heedful.hearing import voice
from heedful.hearing.spectrum import analyse

TOOL = "approve_transfer"


@pytest.fixture(scope="module")
def address():
    with serving() as running:
        yield running


def metric(address, name):
    found = [
        line
        for line in http.get(f"http://{address}/metrics").text.splitlines()
        if line.startswith(f"{name} ")
    ]
    return float(found[0].split()[-1]) if found else 0


def test_a_recording_in_and_turns_out(address):
    recording = saved(joined(CALM, 2.0, AFRAID).samples)
    expected = [turn.cues for turn in Call(words="off").hear_recording(recording)]
    for body in ({"content": recording}, {"files": {"file": recording}}):
        turns = http.post(f"http://{address}/v1/hear", **body).json()["turns"]
        assert [turn["cues"] for turn in turns] == expected
        assert [turn["verdicts"][TOOL]["decision"] for turn in turns] == ["allow", "check"]


@pytest.mark.parametrize(
    ("query", "body", "cause"),
    [("", b"", "empty"), ("", b"hello" * 99, "not an audio"), ("channel=x", b"", "channel")],
)
def test_a_bad_recording_is_a_400_that_names_the_cause(address, query, body, cause):
    response = http.post(f"http://{address}/v1/hear?{query}", content=body)
    assert response.status_code == 400 and cause in response.json()["error"]["message"]


def test_the_api_describes_itself(address):
    assert {"/v1/hear", "/healthz", "/metrics"} <= set(
        http.get(f"http://{address}/openapi.json").json()["paths"]
    )


def test_a_held_action_is_asked_about_and_then_allowed(address):
    holds = metric(address, 'heedful_holds_total{mode="enforced"}')
    with phone(address, "rate=16000&words=host") as call:
        assert call.say(AFRAID).send("end_turn", text="Send it.").check(amount=5) == "check"
        assert "fear" in call.received[-2]["flags"]
        call.say(CALM, 1.5).send("check", tool=TOOL, arguments={"amount": 5}, id=7).send(
            "transcript", text="Yes."
        )
        assert call.next("verdict").items() >= {"id": 7, "decision": "allow"}.items()
        assert call.send("hang_up").rest()[-1]["text"] == "Yes."
    assert metric(address, 'heedful_holds_total{mode="enforced"}') == holds + 1
    assert metric(address, 'heedful_flags_total{cue="fear"}') and metric(
        address, "heedful_verdict_seconds_count"
    )


@pytest.mark.parametrize("sizes", [[333, 0, 1], [10**7]])
@pytest.mark.parametrize(("encoding", "rate"), [("s16le", 8000), ("mulaw", 8000), ("s16le", 24_000)])
def test_chunks_of_any_size_give_the_files_turns(address, sizes, encoding, rate):
    data = pcm(ORDER, 1.0, AFRAID, 1.5, encoding=encoding, rate=rate)
    with phone(address, f"rate={rate}&encoding={encoding}") as call:
        position = 0
        while position < len(data):
            for size in sizes:
                call.socket.send(data[position : position + size])
                position += size
        turns = call.send("hang_up").rest()
    whole = Call(words="off").hear_recording(data, rate=rate, encoding=encoding)
    assert [(turn["start"], turn["end"], turn["cues"]) for turn in turns] == [
        (t.start, t.end, t.cues) for t in whole
    ]


@pytest.mark.parametrize(
    ("query", "message", "cause"),
    [
        ("", b"\0\0", "state the audio's rate"),
        ("rate=8000&encoding=gsm", None, "unknown encoding"),
        ("rate=8k", None, "rate"),
        ("rate=8", None, "sample rate"),
        ("rate=8000", "{", "must be JSON"),
        ("rate=8000", "[" * 100_000, "must be JSON"),
        ("rate=8000", '{"type": "check"}', "tool"),
    ],
    ids=range(7),
)
def test_a_bad_stream_is_told_why(address, query, message, cause):
    with phone(address, query) as call:
        if message:
            call.socket.send(message)
        assert cause in call.next("error")["message"]
        with pytest.raises(ConnectionClosed):
            call.next("nothing")


def test_parallel_checks_wait_for_the_hearing_and_an_unguarded_one_does_not(address, stalled):
    with phone(address) as call:
        assert call.say(CALM, 1.5).check() == "allow"
        stalled.clear()
        call.say(AFRAID, 1.5).send("check", tool=TOOL, id=1).send("check", tool=TOOL, id=2)
        assert call.send("check", tool="get_balance", id=3).next("verdict")["id"] == 3
        stalled.set()
        assert [call.next("verdict")["cues"][0] for _ in range(2)] == ["fear", "fear"]


def test_a_caller_who_never_stops_talking_is_still_heard(address):
    with phone(address) as call:
        afraid, calm = (analyse(samples(clip)).samples for clip in (AFRAID, CALM))
        assert call.say(*[afraid] * 4).check() == "check"
        assert call.say(calm).check() == "check"  # began before the question, so it is no answer


def test_barging_in_on_the_question_is_no_answer(address):
    with phone(address) as call:
        call.say(AFRAID, 1.5).send("check", tool=TOOL, asked=False).next("verdict")
        assert call.say(CALM).send("asked").say(1.5).check() == "check"
        assert call.say(CALM, 1.5).check() == "allow"


def test_a_model_fault_holds_one_call_and_leaves_the_other(address, monkeypatch):
    with phone(address) as faulty, phone(address) as other:
        assert faulty.say(CALM, 1.5).check() == other.say(CALM, 1.5).check() == "allow"
        with monkeypatch.context() as patch:
            patch.setattr(voice, "encode", lambda *_: 1 / 0)
            assert faulty.say(CALM, 1.5).next("error")["message"] == "the hearing failed"
        assert (faulty.check(), other.check()) == ("check", "allow")
    assert metric(address, "heedful_turns_not_heard_total")


def test_reconnecting_is_no_way_round_a_hold(address):
    with phone(address, "rate=16000&id=twice") as call:
        call.say(AFRAID, 1.5).send("hang_up").rest()
    for decision in ("check", "escalate"):  # the first leaves its question open
        with phone(address, "rate=16000&id=twice") as call:
            assert call.say(CALM, 1.5).check() == decision
            call.send("hang_up").rest()


def test_a_dropped_socket_on_an_open_question_reaches_the_callback():
    with hook() as webhook, serving(escalate_url=webhook.url) as address:
        with phone(address, "rate=16000&id=dropped") as call:
            assert call.say(AFRAID).check() == "check"
            call.socket.socket.shutdown(2)
        until(lambda: webhook.posts)
        with phone(address, "rate=16000&id=again") as call:
            call.say(AFRAID, 1.5).check()
            assert "answer" in call.say(AFRAID, 1.5).next("escalate")["reason"]
            assert (call.check(), call.send("release").check()) == ("escalate", "allow")
        until(lambda: len(webhook.posts) > 1)
    posts = [json.loads(body) for *_, body in webhook.posts]
    assert [post["call"] for post in posts] == ["dropped", "again"]
    assert "hung up" in posts[0]["verdict"]["reason"]


def test_shadow_mode_switches_mid_call_and_its_log_replays(tmp_path):
    log, lenient = tmp_path / "verdicts.jsonl", tmp_path / "lenient.toml"
    lenient.write_text(Policy(tools={TOOL: {"cues": ["sarcasm"]}}).to_toml())
    with serving(shadow=True, log=log) as address, phone(address) as call:
        assert (call.say(AFRAID).check(), call.received[-1]["would"]) == ("allow", "check")
        assert http.put(f"http://{address}/v1/shadow", json={"shadow": False}).json() == {"shadow": False}
        assert call.check() == "check"
    replayed = lines(heedful("replay", log, "--policy", lenient, "--json"))
    assert [(line["logged"], line["decision"]) for line in replayed] == [("check", "allow")] * 2
    assert "0 of 2 verdicts would change" in heedful("replay", log, "--policy", "banking").stdout
    assert "line 1: not a verdict" in heedful("replay", lenient, "--policy", "banking", status=1).stderr


def test_past_a_limit_it_refuses_at_once():
    with (
        serving(max_calls=2, max_body_bytes=200_000, max_recording_seconds=3) as address,
        ExitStack() as open_calls,
    ):
        url = f"http://{address}/v1/hear"
        assert http.post(url, content=bytes(200_001)).status_code == 413
        assert http.post(url, content=iter([bytes(150_000)] * 2)).status_code == 413
        assert "limit of 3 s" in http.post(url, content=saved(joined(4.0).samples)).text
        first, _ = (open_calls.enter_context(phone(address)) for _ in range(2))
        assert http.post(url, content=b"").status_code == 503
        with pytest.raises(InvalidStatus, match="503"):
            open_calls.enter_context(phone(address))
        assert first.say(CALM).check() == "allow"
    with serving(idle_seconds=0.1) as address, phone(address) as call:
        assert "nothing arrived" in call.next("error")["message"]


def test_browsers_on_other_origins_are_refused(address):
    url = f"http://{address}/v1/shadow"
    assert http.get(url, headers={"origin": f"http://{address}"}).status_code == 200
    for headers in ({"origin": "https://shop.example"}, {"origin": "null"}, {"host": "shop.example"}):
        assert http.get(url, headers=headers).status_code == 403
    with pytest.raises(InvalidStatus, match="403"), phone(address, origin="https://shop.example"):
        pass


def test_with_a_key_everything_but_health_needs_it():
    with serving(key="s3cret") as address:
        for key, status in ((None, 401), ("wrong", 401), ("s3cret", 200)):
            headers = {"authorization": f"Bearer {key}"} if key else {}
            assert http.get(f"http://{address}/metrics", headers=headers).status_code == status
        with phone(address) as call:
            assert "key" in call.next("error")["message"]
        with phone(address, additional_headers={"authorization": "Bearer s3cret"}) as call:
            assert call.next("ready")["call"]


def test_the_command_serves_on_loopback_and_needs_a_key_for_anything_else():
    refused = heedful("serve", "--policy", "banking", "--host", "0.0.0.0", status=1, env={"HEEDFUL_KEY": ""})
    assert "HEEDFUL_KEY" in refused.stderr
    assert (
        "--model"
        in heedful("serve", "--policy", "banking", "--llm", "http://127.0.0.1:1/v1", status=1).stderr
    )
    command = [sys.executable, "-m", "heedful", "serve", "--port", "0", "--policy", "banking"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            until(lambda: http.get(f"{url}/healthz").is_success)
            heard = http.post(f"{url}/v1/hear", content=path(ORDER).read_bytes())
            assert "savings" in heard.json()["turns"][0]["text"]
        finally:
            server.send_signal(signal.SIGINT)


def test_bench_state_times_both_kinds_of_check():
    (result,) = lines(heedful("bench", "state", "--checks", "20", "--json"))
    assert result["checks"] == 20
    added = result["guarded_p95_ms"] - result["unguarded_p50_ms"]
    assert result["added_p95_ms"] == pytest.approx(added, abs=0.02)


def test_bench_load_counts_every_call_and_turn():
    options = "--calls", "7", "--max-calls", "5", "--turns", "1", "--churn", "10", "--json"
    lone, several, churn = lines(heedful("bench", "load", *options))
    counts = ("calls", "refused", "dropped", "turns", "turns_lost")
    assert [lone[name] for name in counts] == [1, 0, 0, 2, 0]
    assert [several[name] for name in counts] == [7, 2, 0, 5, 0]
    assert several["p95_times_lone"] == pytest.approx(several["p95_ms"] / lone["p95_ms"], rel=0.05, abs=0.02)
    assert churn["calls"] == 10
