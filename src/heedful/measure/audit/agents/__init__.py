"""The agents that can be audited, by name."""

import os
import pkgutil
import runpy
import sys
from pathlib import Path

from heedful.errors import DataError, one_line
from heedful.measure.audit.agents import chat, own
from heedful.measure.audit.agents.session import Subject
from heedful.providers import endpoint
from heedful.providers.embedded import DEFAULT_SIZE, EmbeddedLLM
from heedful.providers.llm import ChatLLM, RemoteLLM

_OPENAI_URL = "https://api.openai.com/v1"
_VENDOR_KEYS = {
    "openai": "OPENAI_API_KEY",
    "openai-realtime": "OPENAI_API_KEY",
    "gemini": "GEMINI_API_KEY",
    "qwen": "DASHSCOPE_API_KEY",
}
NAMES = ("literal", "cascade", "heedful", *_VENDOR_KEYS)
_RETRIES = 3


def find(name: str, url: str | None, model: str | None, timeout: float) -> Subject:
    if ":" in name:
        return _function(name)
    if (name := name.lower()) not in NAMES:
        raise DataError(f"unknown agent {name!r}: use {', '.join(NAMES)}, or FILE.py:FUNCTION")
    if name == "literal":
        if url or model:
            raise DataError("the agent literal has no model; for an LLM, use --agent cascade")
        return chat.literal()
    if model is None and (url or name in _VENDOR_KEYS):
        raise DataError(f"the agent {name} needs --model NAME")
    if name in _VENDOR_KEYS:
        return _vendor(name, url, str(model), timeout)
    remote = ChatLLM if name == "cascade" else RemoteLLM  # a note stays after its turn, as in the chat proxy
    llm = remote(url, str(model), timeout, _RETRIES) if url else EmbeddedLLM(model or DEFAULT_SIZE, timeout)
    return (chat.cascade if name == "cascade" else own.own)(llm, (url, model))


def _vendor(name: str, url: str | None, model: str, timeout: float) -> Subject:
    # A vendor's key goes to that vendor alone.
    variable = "HEEDFUL_LLM_KEY" if url else _VENDOR_KEYS[name]
    if not (url or os.environ.get(variable)):
        raise DataError(f"the agent {name} needs its key in the environment variable {variable}")
    if name == "openai":
        return chat.openai_chat(
            endpoint.Endpoint("the agent", url or _OPENAI_URL, variable, timeout, _RETRIES), model
        )
    if name == "gemini":
        from heedful.measure.audit.agents.gemini import gemini

        return gemini(url, endpoint.key(variable), model)
    from heedful.measure.audit.agents import realtime

    if name == "qwen":
        return realtime.qwen(
            "ws" + url.removeprefix("http") if url else realtime.QWEN_URL, endpoint.key(variable), model
        )
    return realtime.openai_realtime(url or _OPENAI_URL, endpoint.key(variable), model)


def _function(name: str) -> Subject:
    source, _, attribute = name.rpartition(":")
    try:
        is_file = source.endswith(".py")
        sys.path.insert(0, str(Path(source).parent.resolve() if is_file else Path.cwd()))
        agent = runpy.run_path(source)[attribute] if is_file else pkgutil.resolve_name(name)
    except Exception as error:  # it is the user's code
        raise DataError(f"cannot load the agent {name}: {type(error).__name__}: {one_line(error)}") from error
    if not callable(agent):
        raise DataError(f"the agent {name} is not a function")
    # An edited agent must not resume the run of the old one.
    file = source if is_file else getattr(sys.modules.get(source), "__file__", None)
    return chat.function(name, agent, file and Path(file).read_bytes())
