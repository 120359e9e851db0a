"""Pairing a platform's transcript with audio that came first."""

import random
from types import SimpleNamespace

import pytest
from line import TOOL, pcm
from rig import banking, run
from support import AFRAID, CALM, CALM_AGAIN, joined

from heedful.call import reported
from heedful.call.resumable import ResumableCall
from heedful.call.utterances import Utterance
from heedful.server.hosted import advise
from heedful.stacks.platforms.webhook import Report

ANY_WORDS = pytest.mark.parametrize("words", ["host", "local"])
OUR_WORDS = pytest.mark.parametrize("words", ["local"])


class Hosted:
    def __init__(self, words, monkeypatch):
        monkeypatch.setattr("heedful.call.hearer.transcribe", lambda *_: self.heard)
        self.call, self.said = ResumableCall(banking(), words=words), []

    def speak(self, voice, text, listed=True, **fields):
        self.heard = text
        self.call.feed(pcm(joined(0.3, voice, 1.2).samples), rate=16_000, encoding="pcm16")
        self.call.to_json()  # waits until it is heard
        if listed:
            self.lists("caller", text, **fields)

    def lists(self, role, text, **fields):
        self.said.append(Utterance(role=role, text=text, **fields))

    def waits(self, seconds):
        self.call.feed(bytes(32_000 * seconds), rate=16_000, encoding="pcm16")

    def asks(self, text, seconds=7, **fields):
        self.waits(seconds)
        self.lists("agent", text, **fields)

    def amend(self, line, **fields):
        self.said[line] = self.said[line].model_copy(update=fields)

    async def report(self):
        await self.call.follow(self.said, whole=True, final=True)

    async def check(self):
        await self.report()
        return await self.call.acheck(TOOL, {"amount": 20}, asked=False)

    async def held(self, **fields):
        self.speak(AFRAID, "Send it.")
        self.asks((await self.check()).say, **fields)
        return self


@pytest.fixture
def hosted(words, monkeypatch):
    return Hosted(words, monkeypatch)


@ANY_WORDS
@run
async def test_a_calm_call_that_is_first_reported_at_its_tool_is_allowed(hosted):
    for voice, text in ((CALM, "Hello."), (CALM_AGAIN, "My savings.")):
        hosted.speak(voice, text)
        hosted.lists("agent", "Go on.")
    hosted.said[2:2] = [Utterance(role="caller", text="Mm."), Utterance(role="agent", text="Which?")]
    assert await hosted.check()


@ANY_WORDS
@run
async def test_a_yes_that_was_heard_before_the_news_of_the_question_counts(hosted):
    await hosted.held()
    hosted.speak(CALM, "Yes.", listed=False)
    await hosted.report()
    hosted.lists("caller", "Yes.")
    hosted.lists("agent", "One moment.")
    assert await hosted.check()
    assert not await hosted.check()


@ANY_WORDS
@pytest.mark.parametrize(
    "fault", ["before", "overlap", "hurried", "lost", "other question", "condition", "stale"]
)
@run
async def test_a_yes_that_may_not_be_to_the_whole_question_clears_nothing(hosted, words, fault, monkeypatch):
    if fault == "before":  # the check waits for words that never come
        hosted.call = ResumableCall(banking(hearing_seconds=2), words=words)
    await hosted.held(end=10.0, seconds=1 if fault == "hurried" else 7)
    if fault == "lost":
        hosted.call.lost()
    if fault == "other question":
        await hosted.report()
        hosted.lists("agent", "Are you alone?")
    if fault == "stale":
        monkeypatch.setattr(reported, "STALE_SECONDS", -1)
    hosted.speak(CALM, "Yes.", start=9.0 if fault == "overlap" else 10.5)
    if fault == "before":
        hosted.said[-2:] = hosted.said[:-3:-1]
    if fault == "condition":
        await hosted.report()
        hosted.lists("caller", "If my son agrees.")
    assert not await hosted.check()


@ANY_WORDS
@pytest.mark.parametrize("more", ["No, don't.", "Hang on a second.", "But only if my son agrees."])
@run
async def test_speech_that_the_transcript_has_yet_to_reach_spoils_a_yes(hosted, more):
    await hosted.held()
    hosted.speak(CALM, "Yes.")
    hosted.speak(CALM_AGAIN, more, listed=False)
    assert not await hosted.check()


@OUR_WORDS
@run
async def test_our_own_words_stand_where_the_transcript_stops_short(hosted):
    await hosted.held()
    hosted.speak(CALM, "Yes, but only if my son agrees.", listed=False)
    hosted.lists("caller", "Yes.")
    assert not await hosted.check()


@ANY_WORDS
@pytest.mark.parametrize("reported_first", ["question", "hesitation", "answer", "next line"])
@pytest.mark.parametrize("change", ["cut", "grown", "overlap", "revised"])
@run
async def test_a_later_transcript_can_take_a_yes_back(hosted, reported_first, change):
    await (await hosted.held(end=10.0)).report()
    hosted.speak(CALM, "Um." if reported_first == "hesitation" else "Yes.")
    if reported_first == "next line":
        hosted.lists("agent", "One moment.")
    if reported_first != "question":
        await hosted.report()
    line, fields = {
        "cut": (1, {"text": "One routine che..."}),
        "grown": (1, {"text": f"{hosted.said[1].text} Are you alone?"}),
        "overlap": (2, {"start": 2.0}),
        "revised": (2, {"text": "Yes, but not today."}),
    }[change]
    hosted.amend(2, text="Um, yes." if reported_first == "hesitation" else "Yes.")
    hosted.amend(line, **fields)
    assert not await hosted.check()


@ANY_WORDS
@run
async def test_a_repeated_question_needs_its_own_time_to_be_said(hosted):
    question = (await hosted.held()).said[-1]
    hosted.speak(joined(3, CALM).samples, "Sorry?")
    hosted.said.append(question)
    hosted.speak(CALM_AGAIN, "Yes.")
    assert not await hosted.check()


@ANY_WORDS
@run
async def test_a_key_that_the_carrier_shows_to_be_early_is_no_yes(hosted):
    await hosted.held(seconds=1)
    hosted.call.press("1")
    hosted.waits(7)
    hosted.lists("keys", "1")
    assert not await hosted.check()


@ANY_WORDS
@pytest.mark.parametrize("answer", ["yes", "key", "key from the carrier too", "carrier alone"])
@run
async def test_a_question_that_is_listed_before_it_can_have_been_said_is_not_answered_yet(hosted, answer):
    await (await hosted.held(seconds=1)).report()
    if answer == "yes":
        hosted.speak(CALM, "Yes.")
    if "key" in answer:
        hosted.lists("keys", "1")
    if "carrier" in answer:
        hosted.call.press("1")
    assert not await hosted.check()


@ANY_WORDS
@run
async def test_a_key_is_no_yes_if_audio_was_lost_after_it(hosted):
    await hosted.held()
    hosted.lists("keys", "1")
    hosted.call.lost()
    assert not await hosted.check()


@OUR_WORDS
@pytest.mark.parametrize(("voice", "more"), [(CALM, "But only if my son agrees."), (AFRAID, "Yes.")])
@pytest.mark.parametrize("hesitated", [False, True])
@run
async def test_speech_that_the_transcript_has_yet_to_reach_spoils_a_key(hosted, voice, more, hesitated):
    await hosted.held()
    if hesitated:
        hosted.speak(CALM_AGAIN, "Um.")
    hosted.lists("keys", "1")
    hosted.speak(voice, more, listed=False)
    assert not await hosted.check()


@OUR_WORDS
@run
async def test_a_yes_that_only_we_have_heard_is_to_the_last_thing_that_the_agent_asked(hosted):
    await (await hosted.held()).report()
    hosted.asks("Are you alone?")
    hosted.speak(CALM, "Yes.", listed=False)
    assert not await hosted.check()


@ANY_WORDS
@pytest.mark.parametrize("talked_over", ["greeting", "first question"])
@run
async def test_talking_over_an_earlier_line_does_not_spoil_the_yes(hosted, talked_over):
    if talked_over == "greeting":
        hosted.lists("agent", "How can I help?", end=2.0)
        hosted.speak(AFRAID, "Send it.", start=1.0)
    else:
        await hosted.held(end=10.0)
        hosted.speak(CALM_AGAIN, "Yes.", start=9.0)
    hosted.asks((await hosted.check()).say, end=20.0)
    await hosted.report()
    hosted.speak(CALM, "Yes.", start=20.5)
    assert await hosted.check()


@ANY_WORDS
@run
async def test_an_okay_that_the_platform_heard_is_a_yes(hosted):
    await hosted.held()
    hosted.speak(CALM, "Okay.")
    assert await hosted.check()


@OUR_WORDS
@run
async def test_a_remark_before_the_question_is_no_part_of_the_answer(hosted):
    hosted.speak(AFRAID, "Please send it from my savings account.")
    question = (await hosted.check()).say
    hosted.speak(CALM_AGAIN, "Hello, are you there?")
    hosted.asks(question)
    hosted.speak(CALM, "Yes.")
    assert await hosted.check()


@ANY_WORDS
@run
async def test_a_no_from_before_the_question_was_made_does_not_refuse_it(hosted):
    hosted.speak(AFRAID, "No, the other account.")
    await hosted.check()
    hosted.speak(CALM, "Thank you.")
    assert "approve this transfer" in (await hosted.check()).say


@ANY_WORDS
@run
async def test_a_yes_in_two_parts_counts_though_the_agent_replied_before_the_second_was_listed(hosted):
    await hosted.held()
    hosted.speak(CALM, "Yes.")
    await hosted.report()
    hosted.speak(CALM_AGAIN, "Go ahead.")
    hosted.lists("agent", "One moment.")
    assert await hosted.check()


@ANY_WORDS
@run
async def test_a_cough_before_it_and_a_word_by_word_report_do_not_spoil_the_question(hosted):
    hosted.speak(AFRAID, "Send it.")
    hosted.lists("agent", "Your balance is 300.")
    await hosted.report()
    await hosted.call.follow([Utterance(role="interruption")], whole=False, final=True)
    for word in (await hosted.check()).say.split():
        hosted.lists("agent", word)
        await hosted.report()
    hosted.waits(7)
    hosted.speak(CALM, "Yes.")
    await hosted.report()
    hosted.speak(CALM_AGAIN, "Go ahead.")
    assert await hosted.check()


@OUR_WORDS
@run
async def test_a_pause_in_an_earlier_reply_does_not_spoil_the_yes(hosted):
    question = (await hosted.held()).said[-1].text
    hosted.speak(CALM, "Sorry.")
    hosted.speak(CALM_AGAIN, "What was that?")
    hosted.asks(question)
    hosted.speak(CALM, "Yes.")
    assert await hosted.check()


@ANY_WORDS
@run
async def test_a_calm_caller_is_allowed_after_a_long_wait_or_a_turn_reported_in_two(hosted, monkeypatch):
    monkeypatch.setattr(reported, "STALE_SECONDS", -1)
    monkeypatch.setattr(reported, "LATE_SECONDS", 600)
    hosted.speak(CALM, "Send it")
    assert await hosted.check()
    hosted.lists("agent", "Okay.")
    hosted.lists("caller", "to Bob.")
    assert await hosted.check()


@ANY_WORDS
@run
async def test_an_answer_that_begins_in_fear_escalates_though_it_ends_calmly(hosted):
    await hosted.held()
    hosted.speak(AFRAID, "Yes.")
    hosted.speak(CALM, "Go ahead.")
    assert (await hosted.check()).decision == "escalate"


@ANY_WORDS
@run
async def test_a_plea_counts_though_the_talk_has_moved_on(hosted):
    question = (await hosted.held()).said[-1].text
    hosted.speak(CALM, "Please call 911.")
    hosted.asks(question)
    hosted.speak(CALM_AGAIN, "Yes.")
    assert (await hosted.check()).decision == "escalate"


@ANY_WORDS
@run
async def test_an_interruption_spoils_the_question_whichever_event_comes_first(hosted):
    await hosted.held()
    await hosted.call.follow([Utterance(role="interruption")], whole=False, final=True)
    hosted.speak(CALM, "Yes.")
    assert not await hosted.check()


@ANY_WORDS
@run
async def test_a_key_from_both_the_carrier_and_the_platform_is_one_key(hosted):
    await (await hosted.held()).report()
    hosted.call.press("1")
    hosted.lists("keys", "1")
    assert await hosted.check()


@ANY_WORDS
@pytest.mark.parametrize("seed", range(4))
@run
async def test_late_and_repeated_reports_never_reuse_a_yes(hosted, seed):
    chance, earlier = random.Random(seed), []

    async def reports():
        earlier.append(list(hosted.said))
        for said in chance.choices(earlier, k=chance.randrange(4)):
            await hosted.call.follow(said, whole=True, final=chance.random() < 0.5)

    await hosted.held()
    await reports()
    hosted.speak(CALM, "Yes.")
    await reports()
    assert await hosted.check()
    question = (await hosted.check()).say
    await reports()
    hosted.speak(CALM_AGAIN, "Hmm.", listed=False)
    await reports()
    hosted.asks(question)
    await reports()
    hosted.lists("caller", "Hmm.")
    assert not await hosted.check()


@ANY_WORDS
@run
async def test_a_tool_that_is_allowed_does_not_use_up_the_plainer_question(hosted):
    await hosted.held()
    hosted.speak(CALM, "Thank you.")
    service = SimpleNamespace(check=ResumableCall.acheck, in_background=lambda _: None)
    await hosted.report()
    assert all(
        (await advise(service, hosted.call, Report(calls=[{"tool": "look", "arguments": {}}]))).verdicts
    )
    assert hosted.call.take_line().startswith("Please say yes or no.")
