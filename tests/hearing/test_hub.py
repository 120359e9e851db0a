"""Fetching a model from a hub that refuses."""

import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants

from heedful.errors import ModelError
from heedful.hearing import words


class Refusing(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.paths.append(self.path)
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.paths, server.status = [], 404
        url = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr("time.sleep", lambda _: None)  # the client's pauses between its own retries
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_rate_limit_is_named_and_not_blamed_on_the_network(hub):
    hub.status = 429
    with pytest.raises(ModelError, match=r"status 429.*rate limit.*HF_TOKEN") as raised:
        words.download_checkpoint("tiny")
    assert "network" not in str(raised.value)


def test_every_size_is_asked_for_at_a_fixed_revision(hub):
    for size in words.SIZES:
        with pytest.raises(ModelError, match="status 404"):
            words.download_checkpoint(size)
        assert re.match(f"/openai/whisper-{size}/resolve/[0-9a-f]{{40}}/", hub.paths[-1])
