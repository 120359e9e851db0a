"""Pairing a platform's transcript with audio that came first."""

import random

import pytest
from line import TOOL, pcm
from rig import banking, run
from support import AFRAID, CALM, CALM_AGAIN, joined

from heedful.call import reported
from heedful.call.reported import Utterance
from heedful.call.resumable import ResumableCall

ANY_WORDS = pytest.mark.parametrize("words", ["host", "local"])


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

    async def report(self):
        await self.call.follow(self.said, whole=True, final=True)

    async def check(self):
        await self.report()
        return await self.call.acheck(TOOL, {"amount": 20}, asked=False)

    async def held(self, **fields):
        self.speak(AFRAID, "Send it.")
        self.lists("agent", (await self.check()).say, **fields)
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
async def test_a_yes_that_may_not_be_to_the_whole_question_clears_nothing(hosted, fault, monkeypatch):
    await hosted.held(end=10.0, least_seconds=5 * (fault == "hurried"))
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
    hosted.lists("agent", question)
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
    hosted.lists("agent", question)
    await reports()
    hosted.lists("caller", "Hmm.")
    assert not await hosted.check()
