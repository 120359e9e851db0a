"""llama.cpp's server on loopback, with the smallest SmolLM2."""

import shutil
import subprocess
from contextlib import contextmanager, suppress

import httpx
from support import free_port, missing, until

from scripts.make_gguf import model_file


@contextmanager
def llama_server():
    """Gives the URL, with its /v1."""
    if not (program := shutil.which("llama-server")):
        missing("llama-server is not on PATH")
    port = free_port()
    options = f"--host 127.0.0.1 --port {port} --offline -c 4096 -n 40 --temp 0 -t 1".split()

    def ready():
        assert server.poll() is None, "llama-server stopped"
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health").is_success

    with subprocess.Popen([program, "-m", model_file("135M"), *options], stderr=subprocess.DEVNULL) as server:
        try:
            until(ready)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()
