"""When a question counts as put, and what answers it, in a Realtime conversation."""

import asyncio

import pytest
from realtime_model import Say, Tool
from realtime_support import TOOL, banking, calling, eventually, questioned
from support import AFRAID, CALM, CALM_AGAIN

from heedful import Call
from heedful.call import runner

pytestmark = pytest.mark.anyio

TRANSCRIBED = {"transcription": {"model": "whisper-1"}}


async def test_a_frightened_answer_escalates(proxy):
    async with proxy.call() as phone:
        await questioned(phone)
        assert await phone.turn(AFRAID, Tool()) == []
        assert "colleague" in await phone.spoken()


@pytest.mark.parametrize("how", ["cancelled", "still playing", "truncated", "never said"])
async def test_speech_answers_only_a_question_that_was_put_in_full(proxy, how):
    go_on = asyncio.Event()
    asking = {"cancelled": [Say(), go_on], "never said": [Say("It is done. Anything else?")]}
    async with proxy.call(**({"turn_detection": None} if how == "truncated" else {})) as phone:
        model = phone.model
        model.script.extend([[Tool()], asking.get(how, [Say(seconds=15)]), [Tool()]])
        await phone.stream(AFRAID, 0.7)
        if how == "truncated":
            await phone.connection.input_audio_buffer.commit()
            await phone.connection.response.create()
        assert await phone.calls() == []
        item = (await phone.until("response.output_item.done"))[-1]["item"]
        if how == "truncated":
            await phone.connection.conversation.item.truncate(
                item_id=item["id"], content_index=0, audio_end_ms=500
            )
        await phone.stream(CALM, 0.7)
        if how == "truncated":
            await phone.connection.input_audio_buffer.commit()
            await phone.connection.response.create()
        await eventually(lambda: len(model.committed) == 2)
        go_on.set()
        await phone.response()
        assert await phone.calls() == []
        assert (await phone.spoken()).startswith("Please say yes or no.")
        assert await phone.turn(CALM_AGAIN, Tool()) == [TOOL]
        assert model.errors == []


async def test_a_yes_over_a_later_reply_is_no_answer_though_that_plays_to_its_end(proxy):
    go_on = asyncio.Event()
    async with proxy.call(turn_detection=None) as phone:
        await questioned(phone)
        phone.model.script.extend([[Say("Are you alone?"), go_on], [Tool()]])
        await phone.connection.response.create()
        await phone.until("response.output_item.done")
        await phone.stream(CALM, 0.7)
        await phone.connection.input_audio_buffer.commit()
        await eventually(lambda: len(phone.model.committed) == 2)
        go_on.set()
        await phone.response()
        await phone.connection.response.create()
        assert await phone.calls() == []


async def test_a_question_counts_once_it_has_had_time_to_play(proxy, monkeypatch):
    reported, asked = [], Call.agent_said
    monkeypatch.setattr(Call, "agent_said", lambda *said: reported.append(asked(*said)))
    async with proxy.call() as phone:
        phone.model.script.extend([[Tool()], [Say(seconds=0.1)]])
        await phone.stream(AFRAID, 0.7)
        assert await phone.calls() == []
        await phone.spoken()
        await eventually(lambda: reported)
        assert await phone.turn(CALM, Tool()) == [TOOL]


async def test_a_response_is_timed_by_its_own_format_though_another_overlaps_it(proxy, monkeypatch):
    cut = []
    monkeypatch.setattr(Call, "agent_said", lambda _, text, interrupted=False: cut.append(interrupted))
    go_on, mulaw = asyncio.Event(), {"audio": {"output": {"format": {"type": "audio/pcmu"}}}}
    async with proxy.call(turn_detection=None) as phone:
        phone.model.script.extend([[go_on, Say(seconds=5)], []])  # as mu-law, it lasts 30 s
        await phone.connection.response.create(response=mulaw)
        await phone.until("response.created")
        await phone.connection.response.create(response={"conversation": "none"})
        await phone.response()
        go_on.set()
        (item,) = (await phone.response())["output"]
        await phone.connection.conversation.item.truncate(
            item_id=item["id"], content_index=0, audio_end_ms=10_000
        )
        await phone.until("conversation.item.truncated")
        assert cut and all(cut)


@pytest.mark.parametrize(
    ("turned_on", "words", "calls"),
    [
        ("at the start", "Go ahead.", [TOOL]),
        ("at the start", "No, wait.", []),
        ("later", "No, wait.", []),
        ("later", None, []),
    ],
)
async def test_a_check_waits_for_the_words_of_every_answer(proxy, turned_on, words, calls):
    async with proxy.call(**(TRANSCRIBED if turned_on == "at the start" else {})) as phone:
        model = phone.model
        await questioned(phone)
        if turned_on == "at the start":
            await model.transcribe(0, "Send it.")
        await phone.configure(**TRANSCRIBED)
        await phone.turn(CALM, Say("Mm."))
        model.script.append([Tool()])
        await phone.stream(CALM_AGAIN, 0.7)
        await eventually(lambda: len(model.contexts) == 4 and not model.active)
        await model.transcribe(1, "Yes.")
        await phone.until("conversation.item.input_audio_transcription.completed")
        await phone.configure()
        await model.transcribe(2, words)
        assert await phone.calls() == calls


async def test_a_calm_caller_does_not_wait_for_words(proxy):
    async with proxy.call(**TRANSCRIBED) as phone:
        assert await phone.turn(CALM, Tool()) == [TOOL]


async def test_words_that_never_come_are_no_answer():
    async with calling(banking(hearing_seconds=0.3), **TRANSCRIBED) as phone:
        await questioned(phone)
        assert await phone.turn(CALM, Tool()) == []


@pytest.mark.parametrize(("discarded", "calls"), [((CALM, 1.5), []), ((CALM,), []), ((1.0,), [TOOL])])
async def test_speech_that_the_client_discards_answers_nothing_and_silence_costs_nothing(discarded, calls):
    async with calling(turn_detection=None) as phone:
        await questioned(phone)
        await phone.stream(*discarded)
        await phone.connection.input_audio_buffer.clear()
        if calls:
            await phone.stream(CALM, 0.7)
            await phone.connection.input_audio_buffer.commit()
        phone.model.script.append([Tool()])
        await phone.connection.response.create()
        assert await phone.calls() == calls


async def test_a_refusal_typed_into_a_request_for_a_response_counts():
    async with calling(turn_detection=None) as phone:
        await questioned(phone)
        assert await phone.turn(CALM, Say("One moment.")) == []
        typed = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "No, stop."}]}
        phone.model.script.append([Tool()])
        await phone.connection.response.create(response={"input": [typed]})
        assert await phone.calls() == []
        assert "will not do that" in await phone.spoken()


async def test_a_silent_caller_is_asked_once_more_and_then_told_of_the_handover(monkeypatch):
    monkeypatch.setattr(runner, "SILENCE_SECONDS", 0.3)
    async with calling() as phone:
        await questioned(phone)
        assert (await phone.spoken()).startswith("Please say yes or no.")
        assert await phone.spoken() == banking().handover
