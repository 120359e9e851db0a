"""Gemini Live, beyond the shared conversations."""

import runpy

import pytest
from google.genai import errors
from line import TOOL, pcm
from realtime_support import eventually
from rig import run
from sdk_lines import LONG, Gemini
from support import AFRAID, CALM, CALM_AGAIN, ROOT, joined

from heedful.call import runner
from heedful.errors import DataError, PolicyError
from heedful.stacks import bridge
from heedful.stacks.gemini import attach


@pytest.mark.parametrize(
    ("changes", "kind", "why"),
    [
        ({"output_audio_transcription": None}, DataError, "output_audio_transcription"),
        ({"input_audio_transcription": None}, DataError, "input_audio_transcription"),
        ({"tools": [{"google_search": {}}]}, PolicyError, "guards none"),
        (
            {"tools": [*Gemini.config["tools"], {"mcp_servers": [{"name": "bank"}]}]},
            PolicyError,
            "Google runs",
        ),
    ],
)
def test_a_config_that_cannot_be_guarded_is_refused(changes, kind, why):
    with pytest.raises(kind, match=why):
        attach(Gemini.config | changes, policy="banking", words="host")


@pytest.mark.parametrize(("words", "ran"), [("Yes.", [8400]), ("Yes, but not now.", [])])
@run
async def test_our_own_words_decide_whatever_gemini_has_sent_so_far(words, ran, monkeypatch):
    monkeypatch.setattr("heedful.call.hearer.transcribe", lambda *_: words)
    async with Gemini(words="local") as line:
        await line.turn(AFRAID, "Send it.", [8400])
        await line.turn(CALM, "Yes.", [8400])
        assert line.ran == ran


@pytest.mark.parametrize(("rest", "ran"), [(".", [8400]), (", but not now.", [])])
@run
async def test_a_check_waits_for_the_end_of_geminis_transcript(rest, ran):
    async with Gemini() as line:
        await line.turn(AFRAID, "Send it.", [8400])
        await line.speak(CALM)
        await line.service.transcribe("Yes", finished=False)
        await line.service.call(TOOL, {"amount": 8400})
        await eventually(lambda: len(line.call.turns) == 2)
        await line.service.content(input_transcription={"text": rest, "finished": True})
        await line.settle()
        assert line.ran == ran


@run
async def test_a_cancelled_call_does_not_run_and_leaves_the_yes():
    async with Gemini() as line:
        await line.turn(AFRAID, "Send it.", [8400])
        await line.speak(CALM)
        ids = await line.service.call(TOOL, {"amount": 8400})
        await eventually(lambda: len(line.call.turns) == 2)
        await line.service.send(tool_call_cancellation={"ids": ids})
        await line.service.transcribe("Yes.")
        await line.settle()
        assert line.ran == [] and len(line.service.results) == 1
        await line.tools([8400])
        assert line.ran == [8400]


@run
async def test_a_model_that_talks_on_past_its_tool_call_still_puts_the_question():
    async with Gemini() as line:
        await line.speak(AFRAID)
        await line.service.transcribe("Send it.")
        await line.service.call(TOOL, {"amount": 8400})
        await line.service.say("Let me see.", end=False)
        await line.service.content(turn_complete=True, interaction_status="IN_PROGRESS")
        (result,) = await eventually(lambda: line.service.results)
        assert result["note"] == line.call.turns[0].note
        await line.service.say(question := result["output"].split('"')[1])
        await eventually(lambda: (question, False) in line.reported)
        await line.turn(CALM, "Yes.", [8400])
        assert line.ran == [8400]


@pytest.mark.parametrize(
    "fault", ["no sound", "still playing", "cut off", "more words came late", "another is playing"]
)
@run
async def test_a_question_that_may_not_have_been_heard_cannot_be_answered(fault):
    async with Gemini() as line:
        service = line.service
        question = await line.tools([8400])  # held, because no audio has come
        if fault == "no sound":
            await service.content(output_transcription={"text": question}, turn_complete=True)
        else:
            await service.say(question, LONG * (fault == "still playing"), end=fault != "cut off")
        if fault == "cut off":
            await service.content(interrupted=True)
            await service.content(turn_complete=True)
        if fault in ("more words came late", "another is playing"):
            await eventually(lambda: line.reported)
        if fault == "more words came late":
            await service.content(output_transcription={"text": " Are you alone?"})
        if fault == "another is playing":
            await service.say("Are you alone?", LONG)
        await line.settle()
        blob = {"data": pcm(joined(0.5, CALM).samples), "mime_type": "audio/pcm"}
        await line.session.send_realtime_input(audio=blob)
        await line.tools([8400], "Yes.")
        assert line.ran == []


@pytest.mark.parametrize("ahead", [[], ["Take your time."]], ids=["alone", "behind another"])
@run
async def test_a_yes_over_a_later_reply_is_no_answer_though_that_plays_to_its_end(ahead):
    async with Gemini() as line:
        await line.reply([8400])
        line.guard._bridge.playout.drained = lambda: len(line.call.turns) > 0
        for reply in (*ahead, "Are you alone?"):
            await line.service.say(reply)
        await line.settle()
        blob = {"data": pcm(joined(0.5, CALM, 2.0).samples), "mime_type": "audio/pcm"}
        await line.session.send_realtime_input(audio=blob)
        await eventually(lambda: ("Are you alone?", False) in line.reported)
        await line.tools([8400], "Yes.")
        assert line.ran == []


@run
async def test_a_model_that_talks_on_before_its_tool_call_keeps_the_yes():
    async with Gemini() as line:
        await line.reply([8400])
        await line.speak(CALM)
        await line.service.transcribe("Yes.")
        await line.service.say("I am sending it now.", LONG, end=False)
        await line.service.content(turn_complete=True, interaction_status="IN_PROGRESS")
        await line.tools([8400])
        assert line.ran == [8400]
    with pytest.raises(DataError, match="this call is over"):
        line.guard.wrap(None)


@pytest.mark.parametrize("lossless", [True, False])
@run
async def test_a_question_outlasts_its_connection_unless_audio_was_lost(lossless):
    async with Gemini(on_escalate=(escalations := []).append) as line:
        await line.turn(AFRAID, "Send it.", [8400])
        await line.service.send(go_away={"time_left": "1s"})
        await line.service.socket.close()
        with pytest.raises(errors.APIError):
            await line.reading
        await line.connect(lossless=lossless)
        await line.turn(CALM, "Yes.", [8400])
        assert line.ran == [8400] * lossless and not escalations
    assert len(escalations) == (not lossless)  # the hang-up found the second question open


@run
async def test_a_note_waits_until_it_cannot_interrupt_the_model():
    async with Gemini() as line:
        await line.speak(AFRAID)
        await line.service.say("How can I help?", end=False)
        await line.call.aflush()
        await line.speak(CALM_AGAIN)
        await line.settle()
        assert line.service.notes == []
        await line.service.content(turn_complete=True)
        await eventually(lambda: line.service.notes)


@run
async def test_a_note_goes_before_the_end_of_a_turn_that_the_application_marks(monkeypatch):
    monkeypatch.setattr(bridge, "NOTE_SECONDS", 30)
    async with Gemini() as line:
        await line.session.send_realtime_input(activity_start={})
        await line.speak(AFRAID)
        await line.session.send_realtime_input(activity_end={})
        received = line.service.received
        await eventually(lambda: line.service.notes and received[-1].realtime_input)
        assert received[-1].realtime_input.activity_end and "frightened" in line.service.notes[0]


@run
async def test_audio_that_cannot_be_read_holds_guarded_tools_alone():
    async with Gemini() as line:
        await line.session.send_realtime_input(media={"data": b"OggS", "mime_type": "audio/ogg"})
        await line.service.call("get_balance", {})
        await eventually(lambda: line.service.results)
        assert (await line.tools([8400])).endswith("Shall I go ahead?") and line.ran == []
        assert "Not done" not in line.service.results[0]["output"]


@run
async def test_silence_gets_the_plainer_question(monkeypatch):
    monkeypatch.setattr(runner, "SILENCE_SECONDS", 0.05)
    async with Gemini() as line:
        await line.reply([8400])
        assert "Please say yes or no." in (await eventually(lambda: line.service.prompts))[0]


def test_the_example_runs(capsys):
    runpy.run_path(str(ROOT / "examples/gemini_live.py"), run_name="__main__")
    calm, frightened = capsys.readouterr().out.split("frightened.wav")
    assert "Sent 8400" in calm and "Sent" not in frightened and "Shall I go ahead?" in frightened
