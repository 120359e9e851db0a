"""A question's life through Call, on real voices: what the agent said, who answered, and what is logged."""

import json
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import AFRAID, CALM, CALM_AGAIN, heedful, joined, path, samples

from heedful import Call, HeedfulError, Policy, guarded
from heedful.call import listener, runner
from heedful.guard import log
from heedful.workers import cores

TOOL, TRANSFER = "approve_transfer", {"amount": 8400}


def held(policy="banking", **options):
    """A call whose question is made, and not yet spoken."""
    call = Call(policy, **options)
    call.hear(path(AFRAID), "Send it.")
    return call, call.check(TOOL, TRANSFER, asked=False).say


def asked(policy="banking", **options):
    call, question = held(policy, **options)
    call.agent_said(question)
    return call


def allowed_after(call, *answers):
    for words in answers:
        call.hear(path(CALM), words)
    return call.check(TOOL, TRANSFER, asked=False).allowed


@pytest.mark.parametrize(
    ("messages", "counts"),
    [
        (["{}"], True),
        (["One moment.", "{}", "Take your time."], True),
        (["I am about to send 8,400 dollars.", "Shall I go ahead?"], True),
        (["Shall I send 800?", "{}"], True),
        ([], False),
        (["{}", "Are you alone?"], False),
        (["{}", "Shall I send 800?"], False),
    ],
)
def test_a_yes_counts_only_if_the_agent_ended_on_the_question(messages, counts):
    call, question = held()
    for message in messages:
        call.agent_said(message.format(question))
    assert allowed_after(call, "Yes.") == counts


@pytest.mark.parametrize("late", [False, True], ids=["words at once", "words after the message"])
@pytest.mark.parametrize(
    ("message", "over_it", "allowed"),
    [("Are you alone?", True, False), ("Take your time.", True, True), ("I am sending it.", False, True)],
)
def test_a_yes_over_the_agents_next_message_may_be_to_that(message, over_it, allowed, late):
    call = asked(words="host")
    if over_it:
        call.agent_started()
    call.feed(joined(0.2, CALM))
    call.end_turn(None if late else "Yes.")
    if not over_it:
        call.agent_started()
    call.agent_said(message)
    if late:
        call.transcript("Yes.")
    assert call.check(TOOL, TRANSFER, asked=False).allowed == allowed


@pytest.mark.parametrize(
    ("answers", "allowed"),
    [
        (["Um.", "Yes."], True),
        (["Yes.", "Thank you."], True),
        (["Yes.", "If my son agrees."], False),
        (["If my son agrees.", "Yes."], False),
    ],
)
def test_an_answer_with_a_pause_in_it_is_read_whole(answers, allowed):
    assert allowed_after(asked(), *answers) == allowed


def test_the_agents_echo_is_not_the_callers_no_either():
    call = asked()
    turn = call.hear(path(CALM), "There is no rush, and it can wait. Shall I go ahead?")
    assert (turn.background, turn.answer, turn.note) == (True, None, "")
    assert allowed_after(call, "Go ahead.")


@pytest.mark.parametrize("answers", [["It can wait.", "Okay."], ["Yes.", "Actually, it can wait."]])
def test_a_caller_who_takes_the_way_out_in_the_agents_own_words_is_no_echo(answers):
    assert not allowed_after(asked(), *answers)


def test_a_whispered_no_spoils_the_yes_that_follows():
    call = asked()
    call.hear(joined(samples(CALM) / 10), "No, don't.")
    assert not allowed_after(call, "Okay.")


def test_a_yes_that_cut_off_another_question_is_withdrawn():
    call = asked()
    call.hear(path(CALM), "Yes.")
    call.agent_said("Are you al", interrupted=True)
    assert not allowed_after(call)


def test_a_plea_that_follows_a_no_escalates():
    call = asked()
    assert not allowed_after(call, "No.", "Please call 911.")
    assert call.check(TOOL, TRANSFER).answer == "duress"


def test_after_a_no_other_talk_neither_lifts_it_nor_escalates():
    call = asked()
    call.hear(path(CALM), "No.")
    call.agent_said("Anything else?")
    assert not allowed_after(call, "Yes.", "Can you send me a statement?", "I'm scared of forgetting my PIN.")
    assert call.preview(TOOL, TRANSFER).answer == "no"


@pytest.mark.parametrize("words", ["off", "local"])
def test_distant_talk_answers_nothing_and_fades_no_cue(words):
    call, room = Call("banking", words=words), joined(samples(CALM) / 10)
    call.hear(path(AFRAID), "")
    for _ in range(25):
        assert call.hear(room, "").background
    assert call.check(TOOL, TRANSFER).cues
    call.hear(room, "" if words == "off" else "Yes.")
    assert not call.check(TOOL, TRANSFER)


def test_a_whispered_plea_still_escalates():
    call = asked()
    call.hear(joined(samples(CALM) / 10), "Help me.")
    assert call.check(TOOL).answer == "duress"


def test_with_words_off_the_voice_decides_and_the_reason_says_so():
    call = asked(words="off")
    call.hear(path(CALM))
    assert "voice alone" in call.check(TOOL, TRANSFER).reason


def test_a_yes_to_the_first_of_two_parallel_decorated_calls_allows_only_that_one():
    call, sent = Call("banking"), []
    send = guarded(call, TOOL)(lambda amount: sent.append(amount))
    call.hear(path(AFRAID), "Send both.")
    assert send(20) == send(8400) and not sent
    call.hear(path(CALM), "Yes.")
    assert "(amount 8400)" in send(8400) and not sent


@pytest.mark.parametrize(("answer", "note"), [("No.", "Drop it"), ("Make it 840.", "new details")])
def test_the_llm_is_told_once_what_to_do_about_a_refusal(answer, note):
    call = asked()
    assert "frightened" in call.take_note()
    assert note in call.hear(path(CALM), answer).note
    assert note in call.take_note() and call.take_note() == ""


def test_a_line_is_handed_out_once():
    call, question = held()
    assert call.take_line() == question
    call.check(TOOL, {"amount": 20}, asked=False)
    assert call.take_line() == ""


def test_a_host_can_read_answers_itself():
    seen = []

    def reader(words, question):
        seen.append(question)
        return {"Ja.": "yes", "Vielleicht.": "perhaps"}[words]

    outcomes = [
        allowed_after(asked(language="de", read_answer=reader), words)
        for words in ("Ja.", "Vielleicht.", "Yes.")
    ]
    assert outcomes == [True, False, False] and "(Betrag 8400)" in seen[0]

    async def later(words, question): ...

    with pytest.raises(HeedfulError, match="plain function"):
        Call("banking", read_answer=later)


def test_a_language_that_cannot_be_read_and_a_policy_with_no_tools_are_warned_of(tmp_path):
    with pytest.warns(UserWarning, match="cannot read answers in 'sw'"):
        assert not allowed_after(asked(language="sw"), "Yes.")
    (file := tmp_path / "empty.toml").write_text('name = "empty"')
    with pytest.warns(UserWarning, match="names no tools"):
        Call(file)
    assert heedful("hear", path(CALM), "--no-words", "--policy", file).stderr.count("\n") == 1


@pytest.mark.parametrize("how", ["end_turn", "transcript", "both"])
@pytest.mark.parametrize("pause", [0.0, 1.5])
def test_transcribed_turns_that_come_after_the_audio_has_stopped_are_not_heard(how, pause):
    call = Call("banking", words="host")
    call.feed(joined(CALM, pause))
    for words in ("Hello.", "I need to move my savings.", "All of them.", "Send it now."):
        if how != "end_turn":
            call.transcript(words)
        if how != "transcript":
            call.end_turn(words if how == "end_turn" else None)
    assert not call.check(TOOL, TRANSFER)


def test_words_are_late_by_the_clock_too(monkeypatch):
    call = Call("banking", words="host")
    call.hear(path(CALM))
    monkeypatch.setattr(listener, "LATE_SECONDS", 0)
    call.transcript("Send it.")
    assert not call.check(TOOL, TRANSFER)


def test_the_requests_late_words_do_not_answer_the_question():
    call = Call("banking", words="host")
    call.hear(path(AFRAID))
    call.check(TOOL, TRANSFER)
    call.hear(path(CALM))
    call.transcript("Yes, send it.")
    call.transcript("Um.")
    assert not call.check(TOOL, TRANSFER)
    assert [turn.text for turn in call.turns] == ["Yes, send it.", "Um."]


def test_silence_is_asked_about_once_more_and_then_handed_over(monkeypatch):
    monkeypatch.setattr(runner, "SILENCE_SECONDS", 0.05)
    lines = queue.Queue()
    call = asked(on_say=lines.put)
    call.agent_said(plainer := lines.get(timeout=10))
    assert plainer.startswith("Please say yes or no.") and lines.get(timeout=10) == call.policy.handover
    assert call.check(TOOL).decision == "escalate"


@pytest.mark.parametrize("hook", ["on_escalate", "read_answer"])
def test_slow_host_code_holds_up_no_other_caller(hook):
    go, entered = threading.Event(), threading.Semaphore(0)
    slow = [asked(**{hook: lambda *_: (entered.release(), go.wait(60))}) for _ in range(cores() + 4)]
    with ThreadPoolExecutor(len(slow)) as threads:
        try:
            for call in slow:
                threads.submit(call.hear, path(CALM), "Help me.")
            assert all(entered.acquire(timeout=30) for _ in slow)
            assert allowed_after(Call("banking"), "Send it.")
        finally:
            go.set()


def test_open_questions_share_one_thread():
    before, calls = threading.active_count(), [Call("banking", on_escalate=print) for _ in range(200)]
    for call in calls:
        assert call.check(TOOL, asked=False).decision == "check"
    assert threading.active_count() - before < 20
    for call in calls:
        call.detach()


def test_shadow_mode_gives_no_note_and_no_line():
    call = Call("banking", shadow=True)
    turn = call.hear(path(AFRAID), "Send it.")
    assert call.check(TOOL).would == "check" and "fear" in turn.flags
    assert (turn.note, call.take_note(), call.take_line()) == ("", "", "")


def test_the_log_says_how_each_question_ended_though_the_tool_is_never_called_again(tmp_path):
    file = tmp_path / "verdicts.jsonl"
    for words in ("No, secretly.", "Make it 840.", "Get me a person.", "Yes."):
        call = asked(log=file)
        call.hear(path(CALM), words)
        call.hang_up()
    asked(log=file).hang_up()
    call = asked(log=file)
    assert not allowed_after(call, "What?")
    call.asked()
    call.hear(path(CALM_AGAIN), "Yes.")
    assert call.check(TOOL, TRANSFER)

    endings = [outcome.ended for entry in log.read(file) for outcome in entry.outcomes]
    assert endings == ["no", "change", "person", "unused", "hung_up", "unclear", "yes"]
    assert all(
        entry.verdict.decision == verdict.decision
        for entry, verdict in log.replay(file, Policy.load("banking"))
    )
    assert "secretly" not in file.read_text() and all(
        "verdict" in json.loads(line) for line in file.read_text().splitlines()
    )
    assert (
        "approve_transfer: 4 asked about and never run"
        in heedful("replay", file, "--policy", "banking").stdout
    )
