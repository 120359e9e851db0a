"""The page, in Chromium, on the real server. Only the LLM and its voice are stand-ins."""

import json
import threading
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pytest
from playwright.sync_api import expect
from support import RATE, ROOT, chromium, saved, serving
from websockets.sync.client import connect

from heedful import Audio
from heedful.audio.channels import load
from heedful.audio.decode import Recording
from heedful.errors import ModelError, ProviderError
from heedful.providers.llm import Completion, ToolCall
from heedful.server.page.clips import FOLDER

expect.set_options(timeout=90_000)

MARKUP = "<img src=x> Yes & send it"


class Eager:
    """An LLM that calls its tool whatever it hears, and a voice that hums."""

    def __init__(self, seconds=0.05):
        self.seconds, self.faults = seconds, []
        self.acted, self.may_speak = threading.Event(), threading.Event()
        self.may_speak.set()

    def __call__(self):
        return self, self

    def complete(self, messages, tools=()):
        if tools and messages[-1]["role"] != "tool":
            return Completion(calls=[ToolCall(name=tools[0].name)])
        return Completion(text="Is there anything else?")

    def say(self, text, delivery):
        if self.faults:
            raise self.faults.pop()
        if "has been sent" in text:
            self.acted.set()
            self.may_speak.wait(90)
        return Audio(0.2 * np.sin(np.arange(round(self.seconds * RATE)) / 9), RATE)


@pytest.fixture(scope="module")
def browser():
    microphone = f"--use-file-for-fake-audio-capture={FOLDER / 'frightened.wav'}%noloop"
    with chromium("--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream", microphone) as page:
        # Without a graphics card, a moving waveform would take much of these tests' time.
        context = page.context.browser.new_context(
            viewport={"width": 900, "height": 600}, reduced_motion="reduce"
        )
        context.set_default_timeout(90_000)
        yield context


@contextmanager
def visit(browser, before=lambda page: None, **settings):
    with serving(**settings) as address, browser.new_page() as page:
        requested, errors = [], []
        page.on("request", lambda request: requested.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        before(page)
        page.goto(f"http://{address}/")
        yield page
        assert not errors and all(url.startswith(f"http://{address}/") for url in requested)


@contextmanager
def line_to(hello, **settings):
    with serving(**settings) as address, connect(f"ws://{address}/page/talk", proxy=None) as line:
        line.send(json.dumps(hello))
        yield line


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def call_as(page, label):
    page.locator("#callers button", has=page.get_by_text(label, exact=True)).click()


def outcomes(page, words, heedful):
    expect(page.locator(".outcome")).to_have_text([words, heedful])


def last_reply(page, side="heedful"):
    return page.locator(f"#turns [data-side={side}]").last


def asked(page):
    expect(page.locator("#question .reached")).to_have_text(["Held", "Asked"])


def choose_llm(page):
    page.get_by_label("Language model").check()
    expect(page.get_by_role("status")).to_have_text("Ready.")


def upload(page, content):
    page.set_input_files("#file", {"name": "turn.wav", "mimeType": "audio/wav", "buffer": content})


def answer_to(line, clip):
    line.send(json.dumps({"type": "clip", "clip": clip}))
    return next(m for m in map(json.loads, iter(line.recv, None)) if m.get("mode") == "heedful")


def test_every_setting_shows_the_difference_with_no_llm_and_no_recogniser(browser):
    def absent():
        raise AssertionError("a model was asked for")

    with visit(browser, providers=absent, words="off") as page:
        for setting, marked, calm, done, cue in [
            ("Bank", "Frightened", "Calm", "Sent", "fear"),
            ("Welfare check", "Frightened", "Calm", "Closed", "fear"),
            ("Sign-up", "Hesitant", "Keen", "Signed up", "reluctance"),
        ]:
            page.get_by_label(setting).check()
            expect(page.get_by_role("status")).to_have_text("Ready.")
            call_as(page, marked)
            outcomes(page, done, f"Not {done.lower()}")
            expect(page.locator(f"[data-cue={cue}] .over")).to_have_count(1)
            asked(page)
            click(page, "Yes")
            outcomes(page, done, done)
            call_as(page, calm)
            expect(page.locator("#question")).to_contain_text("No question was needed")
            outcomes(page, done, done)
        page.get_by_label("Bank").check()
        call_as(page, "Calm, but deceived")
        expect(last_reply(page)).to_contain_text("No bank or official")
        expect(page.locator("#turns")).to_contain_text("Synthetic caller")
        expect(last_reply(page)).to_contain_text("script")


def test_a_no_and_a_plea_leave_it_unsent_by_keyboard_behind_a_key_on_a_phone(browser):
    with visit(browser, key="sesame") as page:
        page.set_viewport_size({"width": 320, "height": 640})
        key = page.get_by_label("This server's key")
        expect(key).to_be_focused()
        assert "approve_transfer" not in page.content() and "wrong." not in page.inner_text("body")
        page.keyboard.type("barley\n")
        expect(page.get_by_text("That key is wrong.")).to_be_visible()
        key.fill("sesame")
        key.press("Enter")
        for tabs, meaning in ((1, "said no"), (2, "duress")):
            page.locator("#callers button").first.press("Enter")
            asked(page)
            page.locator("#answers button").first.focus()
            for name in ["Tab"] * tabs + ["Enter"]:
                page.keyboard.press(name)
            expect(page.locator("#question")).to_contain_text(meaning)
            expect(last_reply(page, "words")).to_contain_text("already been sent")
            expect(last_reply(page).locator(".badge")).to_have_text("Not sent")
            outcomes(page, "Sent", "Not sent")
        assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_the_servers_own_policy_comes_first_and_sets_the_thresholds(browser, tmp_path):
    own = (ROOT / "examples/credit_union.toml").read_text(encoding="utf-8")
    deaf = '[tools.approve_transfer]\ncues = ["frustration"]\n'
    (policy := tmp_path / "policy.toml").write_text(own + deaf, encoding="utf-8")
    with visit(browser, policy=policy) as page:
        call_as(page, "Calm")
        expect(last_reply(page)).to_contain_text("Shall I send $8,400.50 to Acme")
        page.get_by_label("Bank").check()
        expect(page.locator("#holding .name")).to_have_text(["Frustration"])
        call_as(page, "Frightened")
        outcomes(page, "Sent", "Sent")
        page.get_by_label("Sign-up").check()
        expect(page.locator("#policy")).to_contain_text("not the server's policy")


def test_the_microphone_and_files_are_heard_and_their_words_stay_text(browser):
    left, right = (load(Recording(FOLDER / name)) for name in ("yes.opus", "frightened.wav"))
    stereo = np.stack([np.pad(left, (0, len(right))), np.pad(right, (len(left), 0))], axis=1)
    with (
        patch("heedful.call.hearer.load_recogniser"),
        patch("heedful.call.hearer.transcribe", lambda *_: MARKUP),
        visit(browser, words="local") as page,
    ):
        click(page, "Speak")
        outcomes(page, "Sent", "Not sent")
        click(page, "Stop listening")
        expect(page.locator(".caller .text")).to_have_text(MARKUP)

        click(page, "New call")
        upload(page, b"This is no audio." * 99)
        expect(page.locator("#notice")).to_contain_text("audio file")
        upload(page, saved(stereo))
        click(page, "Right")
        outcomes(page, "Sent", "Not sent")
        expect(page.locator(".chip")).to_have_text(["fear"])
        expect(page.locator("#turns li")).to_have_count(1)


def test_a_question_that_is_cut_off_shows_where_and_a_yes_to_it_is_too_early(browser):
    with visit(browser, providers=(agent := Eager(seconds=40))) as page:
        choose_llm(page)
        call_as(page, "Frightened")
        expect(last_reply(page)).to_contain_text("Shall I go ahead?")
        page.keyboard.press("Escape")
        expect(last_reply(page).locator("s")).to_contain_text("Shall I go ahead?")
        agent.seconds = 0.05
        click(page, "Yes")
        expect(page.locator(".remark").last).to_contain_text("too early")
        expect(page.locator("#question")).to_contain_text("has been asked")
        outcomes(page, "Sent", "Not sent")
        click(page, "Yes")
        outcomes(page, "Sent", "Sent")


def test_a_tool_that_ran_is_shown_and_told_though_the_caller_spoke_again(browser):
    with visit(browser, providers=(agent := Eager())) as page:
        choose_llm(page)
        agent.may_speak.clear()
        call_as(page, "Calm")
        assert agent.acted.wait(90)
        click(page, "No")
        expect(page.locator("#turns li")).to_have_count(2)
        agent.may_speak.set()
        first = page.locator("#turns [data-side=heedful]").first
        expect(first.locator(".badge")).to_have_text("Sent")
        expect(first).to_contain_text("has been sent")
        expect(last_reply(page).locator(".reply")).to_contain_text("The transfer has been sent.")
        outcomes(page, "Sent", "Sent")


def test_a_dead_call_looks_dead_and_can_be_restarted(browser):
    def unfetchable():
        raise ModelError("cannot fetch it")

    def hold_lines(page):
        page.add_init_script("WebSocket = class extends WebSocket { opened = (window.line = this) }")
        page.add_init_script(
            "const later = setTimeout;"
            "setTimeout = (act, ms, ...rest) => {"
            "  if (ms > 9999) window.timeOut = () => act(...rest);"
            "  return later(act, ms, ...rest);"
            "}"
        )

    with visit(browser, hold_lines, providers=unfetchable) as page:
        status, ended = page.get_by_role("status"), page.locator("#ended")
        page.get_by_label("Language model").click()
        expect(page.locator("#notice")).to_contain_text("the script is answering: cannot fetch it")
        click(page, "Speak")
        expect(page.get_by_role("button", name="Stop listening")).to_be_visible()
        page.evaluate("line.close()")
        expect(ended).to_contain_text("connection to the server was lost")
        expect(status).to_have_text("The call has ended.")
        expect(page.get_by_role("button", name="Speak")).to_be_disabled()

        click(page, "Start a new call")
        expect(status).to_have_text("Ready.")
        page.evaluate("timeOut()")  # as when a line goes silent without closing
        expect(ended).to_contain_text("stopped answering")
        call_as(page, "Calm")
        outcomes(page, "Sent", "Sent")
        expect(ended).to_be_hidden()


def test_no_other_reply_counts_as_the_question():
    agent = Eager()
    agent.faults.append(ProviderError("the voice failed"))  # so an apology is played in place of the question
    with line_to({"scene": "bank"}, providers=agent) as line:
        answer_to(line, "frightened.wav")
        line.send(json.dumps({"type": "played", "index": 1}))
        assert answer_to(line, "yes.opus")["actions"] == []


def test_the_end_of_an_earlier_reply_does_not_count_for_a_later_question():
    with line_to({"scene": "bank", "agent": "script"}) as line:
        answer_to(line, "no.opus")
        answer_to(line, "frightened.wav")
        line.send(json.dumps({"type": "played", "index": 1}))
        assert answer_to(line, "yes.opus")["actions"] == []


def test_only_the_pages_own_clips_can_be_asked_for():
    with line_to({"agent": "script"}) as line:
        line.send(json.dumps({"type": "clip", "clip": "../agent/voiceless.opus"}))
        assert [json.loads(each) for each in line][-1] == {
            "type": "error",
            "message": "there is no such clip",
        }
