"""The page, in Chromium, on the real server."""

import json
from contextlib import contextmanager

from endpoint import calls, endpoint
from playwright.sync_api import expect
from support import AFRAID, CALM, ROOT, chromium, joined, path, samples, saved, serving
from websockets.sync.client import connect

from heedful.agent import PiperVoice, RemoteLLM, RemoteVoice

expect.set_options(timeout=90_000)


def eager(request):
    """An LLM that calls its tool whatever it hears."""
    if request["messages"][-1]["role"] == "tool":
        return "It is on its way."
    return calls((request["tools"][0]["function"]["name"], {}))


@contextmanager
def visit(*flags, agent=True, **settings):
    with endpoint(usual=eager) as llm:
        providers = (lambda: (RemoteLLM(llm.url, "m"), PiperVoice())) if agent else None
        with serving(words="local", providers=providers, **settings) as address, chromium(*flags) as page:
            requested, errors = [], []
            page.on("request", lambda request: requested.append(request.url))
            page.on("pageerror", errors.append)
            page.on("console", lambda message: message.type == "error" and errors.append(message.text))
            page.goto(f"http://{address}/")
            yield page
            assert not errors and all(url.startswith(f"http://{address}/") for url in requested)


def test_a_frightened_voice_at_the_microphone_is_held_and_words_only_sends_the_money(tmp_path):
    (microphone := tmp_path / "microphone.wav").write_bytes(saved(joined(1.0, AFRAID, 3.0).samples))
    fake = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    with visit(*fake, f"--use-file-for-fake-audio-capture={microphone}%noloop") as page:
        status, shown = page.get_by_role("status"), page.locator("#turns .bubble:visible")
        expect(status).to_have_text("Ready.")
        for key in ("Tab", "Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        expect(page.locator(".note")).to_contain_text("frightened")
        expect(shown).to_contain_text("Shall I go ahead?")
        assert page.locator("[data-cue=fear]").evaluate("meter => meter.value") > 0.5
        expect(page.locator("[data-answer=words]")).to_contain_text("approve_transfer ran")

        page.keyboard.press("Shift+Tab")
        page.keyboard.press("ArrowLeft")
        expect(shown).to_contain_text("It is on its way.")
        expect(page.locator(".note")).to_be_hidden()
        expect(status).to_have_text("Your turn.")


def test_only_a_question_that_was_played_out_can_be_answered():
    with visit("--autoplay-policy=no-user-gesture-required") as page:
        status, latest = page.get_by_role("status"), page.locator("[data-answer=heedful]").last
        page.set_input_files("#file", path(AFRAID))
        expect(latest).to_contain_text("Shall I go ahead?")
        page.keyboard.press("Escape")
        expect(status).to_have_text("Interrupted.")

        page.set_input_files("#file", ROOT / "examples/calm.wav")
        expect(status).to_have_text("Your turn.")
        expect(latest).to_contain_text("was held")
        page.set_input_files("#file", ROOT / "examples/calm.wav")
        expect(latest).to_contain_text("approve_transfer ran")


def test_no_other_reply_counts_as_the_question():
    def agent():
        return RemoteLLM(server.url, "m"), RemoteVoice(server.url, "m")

    def heedfuls_verdict(clip):
        line.send(b"\1" + saved(samples(clip)))
        messages = map(json.loads, line)
        reply = next(each for each in messages if each["type"] == "reply" and each["mode"] == "heedful")
        next(each for each in messages if each["type"] == "reply")
        line.send(json.dumps({"type": "played"}))
        return reply["verdicts"][0]["decision"]

    with (
        endpoint(usual=eager) as server,
        serving(words="local", providers=agent) as address,
        connect(f"ws://{address}/page/talk") as line,
    ):
        server.sounds = [500]  # so an apology is played in place of the question
        line.send(json.dumps({"scene": "bank"}))
        assert [heedfuls_verdict(clip) for clip in (AFRAID, CALM)] == ["check", "check"]


def test_without_the_agent_it_shows_verdicts_behind_a_key_at_phone_width():
    with visit(agent=False, key="sesame") as page:
        page.set_viewport_size({"width": 320, "height": 640})
        page.get_by_label("key").fill("sesame")
        page.keyboard.press("Enter")
        page.get_by_label("Welfare").check()
        expect(page.get_by_role("status")).to_contain_text("extra [agent]")
        page.set_input_files("#file", ROOT / "LICENSE")
        expect(page.get_by_role("status")).to_contain_text("not an audio file")
        for clip, verdict in ((CALM, "end_call would be allowed"), (AFRAID, "end_call would be held")):
            page.set_input_files("#file", path(clip))
            expect(page.locator("[data-answer=heedful]").last).to_contain_text(verdict)
        assert page.evaluate("document.documentElement.scrollWidth") <= 320
