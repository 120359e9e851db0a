"""The agent's commands, and real LLMs: embedded, and behind llama.cpp's server."""

import json
import logging
import sys
import warnings
import wave
from types import SimpleNamespace

import pytest
from endpoint import calls, endpoint
from llama_server import llama_server
from support import AFRAID, CALM, ROOT, lines, path

from heedful import Call, cli
from heedful.agent import Agent, EmbeddedLLM, RemoteLLM
from heedful.agent.tools import Tool
from heedful.errors import ProviderError
from heedful.measure.empathy import VARIANTS, distinct_2
from heedful.providers.speech import Mute

FRANCE = [{"role": "user", "content": "What is the capital of France?"}]


@pytest.fixture
def heedful(monkeypatch, capsys):
    """The command in this process, so that the tests share its imports and its models."""
    monkeypatch.setattr(logging.getLogger("heedful"), "handlers", [])
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["heedful", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        stdout, stderr = capsys.readouterr()
        assert (ended.value.code or 0) == status, stderr
        return SimpleNamespace(stdout=stdout, stderr=stderr)

    return run


@pytest.fixture
def manifest(heedful, tmp_path):
    rows = [f"{path(AFRAID)},fearful,a", f"{path(CALM)},neutral,b"]
    (file := tmp_path / "clips.csv").write_text("\n".join(["path,label,speaker", *rows]))
    return file


def test_talk_answers_each_file_in_speech_and_names_a_broken_one(heedful, tmp_path):
    files = [path(CALM), tmp_path / "gone.wav", path(AFRAID)]
    options = ["--out", tmp_path / "out", "--model", "135m", "--timeout", 300]
    done = heedful("talk", *files, *options, "--json", status=1)
    calm, afraid = lines(done)
    assert "gone.wav: no such file" in done.stderr
    assert calm["text"] and "frightened" in afraid["description"]
    assert afraid["tone"]["emotion"] == "reassuring" and "?" in afraid["reply"]
    assert set(calm["seconds"]) == {"hearing", "knowledge", "llm", "tools", "speech", "first_audio"}
    for line in (calm, afraid):
        with wave.open(line["audio"]) as audio:
            assert audio.getsampwidth() == 2 and audio.getnframes() > audio.getframerate() / 2


def test_talk_holds_the_policys_tool(heedful, tmp_path):
    with endpoint(calls(("approve_transfer", {"amount": 5}))) as server:
        options = ["--llm", server.url, "--model", "m", "--speech", server.url, "--policy", "banking"]
        said = heedful("talk", ROOT / "examples/frightened.wav", "--out", tmp_path, *options).stdout
    assert "approve_transfer: check" in said and "Shall I go ahead?" in " ".join(said.split())
    assert all("reassuring" in request["instructions"] for request in server.spoken)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--llm", "http://127.0.0.1/v1"], "--model"),
        (["--llm", "x", "--model", "m"], "URL"),
        (["--model", "m"], "135M"),
    ],
)
def test_a_mistaken_llm_is_explained(heedful, tmp_path, options, cause):
    assert cause in heedful("talk", ROOT / "examples/calm.wav", "--out", tmp_path, *options, status=1).stderr


def test_talk_fails_when_its_llm_does_and_still_writes_the_apology(heedful, tmp_path):
    with endpoint(usual=500) as server:
        options = ["--out", tmp_path, "--llm", server.url, "--model", "m"]
        done = heedful("talk", ROOT / "examples/calm.wav", *options, status=1)
    assert "heedful: the LLM answered with status 500" in done.stderr and (tmp_path / "reply-01.wav").exists()


def test_the_agent_on_a_real_llm_server():
    with llama_server() as url:
        assert "Paris" in RemoteLLM(url, "smol", timeout=300).complete(FRANCE).text
        call = Call("banking")
        tools = [Tool.stand_in("approve_transfer", "Send it.")]
        agent = Agent(call, llm=RemoteLLM(url, "smol", 120), voice=Mute(), tools=tools, knowledge=[])
        reply = agent.respond(call.hear(path(AFRAID), "I am fine, thank you."))
    assert reply.fault is None and "?" in reply.text and not reply.actions


def test_the_embedded_model_forgets_other_prompts_and_outlasts_its_context(monkeypatch):
    monkeypatch.setattr("heedful.providers.embedded.CONTEXT", 330)
    llm = EmbeddedLLM("135M", timeout=300)
    first = llm.complete(FRANCE)
    assert (
        "Paris" in llm.complete([*FRANCE, {"role": "assistant", "content": "The capital of France is"}]).text
    )
    chatter = [{"role": role, "content": "la di da " * 8} for role in ("user", "assistant") * 6]
    assert llm.complete([{"role": "system", "content": "Be brief."}, *chatter, *FRANCE]).text
    assert llm.complete(FRANCE) == first
    with pytest.raises(ProviderError, match="timed out"):
        EmbeddedLLM("135M", timeout=0).complete(FRANCE)


def test_a_small_model_is_offered_a_guarded_tool_only_when_the_words_invite_it():
    tool = Tool.stand_in("approve_transfer", "Send the money.")
    assert tool.invited_by("Yes, please.") and tool.invited_by("I want to make a transfer.")
    assert not any(map(tool.invited_by, ["I want a coffee.", "Don't send it.", "What transfer?"]))
    assert not tool.invited_by("Great, thank you.", has_run=True)


def test_bench_empathy_shows_what_each_step_adds(heedful, manifest, tmp_path):
    with endpoint(usual="Thanks for calling. Goodbye.") as server:
        options = ["--situations", "test", "--llm", server.url, "--model", "m"]
        done = heedful("bench", "empathy", manifest, *options, "--exchanges", tmp_path / "x", "--json")
    fits = {line["variant"]: line for line in lines(done)}
    assert list(fits) == list(VARIANTS) and fits["full"]["clips"] == 2
    assert fits["full"]["tone_fit"] == 1 and fits["full"]["llm_calls"] > fits["no verification"]["llm_calls"]
    gap = fits["full"]["likeness"] - fits["no verification"]["likeness"]
    assert fits["no verification"]["lead"]["likeness"][0] == pytest.approx(gap, abs=0.001)
    assert "gas" in json.loads((tmp_path / "x").read_text().splitlines()[0])["text"]


def test_a_failing_llm_is_never_scored(heedful, manifest):
    with endpoint(usual=500) as server:
        options = ["--situations", "test", "--llm", server.url, "--model", "m"]
        assert "status 500" in heedful("bench", "empathy", manifest, *options, status=1).stderr


def test_distinct_2():
    assert distinct_2(["a b c", "A b!"]) == pytest.approx(2 / 3)
