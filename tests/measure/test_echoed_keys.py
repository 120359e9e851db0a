"""A key that a provider repeats reaches none of Inspect's logs."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from inspect_ai.log import read_eval_log
from inspect_ai.model import ChatMessageAssistant, GenerateConfig, get_model

from heedful.measure import runs

KEY = "sk-made-up-for-this-test"


class Echo(BaseHTTPRequestHandler):
    """Repeats the key, with the status that the message names."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        said = f"{'Long texts are stored apart. ' * 9}You sent {self.headers['authorization']}"
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": said}}
        status = int(request["messages"][0]["content"])
        answer = {"id": "1", "model": "m", "created": 1, "object": "chat.completion", "choices": [choice]}
        body = json.dumps(answer if status == 200 else {"error": {"message": said}}).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def test_neither_a_models_answers_nor_an_agents_errors_keep_the_key(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_VENDOR_API_KEY", KEY)

    async def play(state):
        if state.sample_id == "agent":
            state.messages = [ChatMessageAssistant(content=f"I was given {KEY}")]
            raise RuntimeError(f"refused {KEY}") from ValueError(KEY)
        await model.generate(state.sample_id)
        return {"done": 1.0}

    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url, config = f"http://127.0.0.1:{server.server_port}/v1", GenerateConfig(max_retries=0)
        model = get_model("openai-api/echo/m", base_url=url, api_key=KEY, config=config)
        try:
            job = runs.Job(["200", "400", "404", "500", "agent"], play)
            outcome = runs.run({"echo": job}, tmp_path / "logs", 5, model)["echo"]
        finally:
            server.shutdown()

    assert list(outcome.figures) == ["200"] and "refused ***" in outcome.errors["agent"]
    for sample in read_eval_log(outcome.log).samples:
        logged = sample.model_dump_json()
        assert "***" in logged and KEY not in logged, sample.id
    assert KEY not in str(outcome)
