"""SmolLM2 on this machine. It is fetched on first use and cached.

It is too small for free-form tool calls, so it is asked a yes or no on each tool, then for the arguments.
"""

import json
import re
import threading
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from tokenizers import Tokenizer

from heedful import hub
from heedful.errors import ModelError, ProviderError
from heedful.providers import decoder, script
from heedful.providers.convert import CONTEXT, FILES, convert
from heedful.providers.llm import Completion, Message, ToolCall, ToolSpec
from heedful.records import Arguments

DEFAULT_SIZE = "1.7B"
REVISIONS = {
    "135M": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    "360M": "a10cc1512eabd3dde888204e902eca88bddb4951",
    "1.7B": "31b70e2e869a7173562077fd711b654946d38674",
}
MAX_TOKENS = 48

_START, _END = 1, 2  # of a chat message; no lower token is text either
_ENOUGH = re.compile(r"[?\n]|[.!] .*[a-z]{3}[.!]$")  # a question, a line, or two sentences
_ASKING = "What When Where Which Who How Is Are Do Did Have Would Could Can"
_DROPPED_TOGETHER = 8  # lines, when the context is full: every cut means reading the rest again
_SURE = 0.2  # the log-odds of yes at which a tool is called
_CHOICE_CONTEXT = 640  # tokens
_LOADING = threading.Lock()


def require_size(size: str) -> None:
    if size.upper() not in REVISIONS:
        sizes = ", ".join(REVISIONS)
        raise ModelError(f"the embedded models are {sizes}, not {size!r}; for any other, also give --llm URL")


class EmbeddedLLM:
    """One model a process, answering one prompt at a time. The same prompt gets the same answer."""

    small = True

    def __init__(self, size: str = DEFAULT_SIZE, timeout: float = 60) -> None:
        require_size(size)
        with _LOADING:
            self._model, self._timeout = _load(size.upper()), timeout

    def complete(self, messages: Sequence[Message], tools: Sequence[ToolSpec] = ()) -> Completion:
        """A last message from the assistant is how its answer starts."""
        start = messages[-1]["content"] if messages[-1]["role"] == "assistant" else ""
        earlier, deadline = messages[: -1 if start else None], time.monotonic() + self._timeout
        with self._model.lock:
            offered = () if earlier[-1]["role"] == "tool" else tools
            odds = [self._model.odds_of_yes(script.choice(earlier, tool), deadline) for tool in offered]
            if odds and max(odds) > _SURE:
                tool = offered[odds.index(max(odds))]
                return Completion(
                    calls=[ToolCall(name=tool.name, arguments=self._fill(earlier, tool, deadline))]
                )
            line = self._model.write(script.lines(earlier), f"Agent: {start}".strip(), _ENOUGH, deadline)
        return Completion(text=f"{start}{line}".strip())

    def _fill(self, messages: Sequence[Message], tool: ToolSpec, deadline: float) -> Arguments:
        if not (names := tool.parameters.get("required")):
            return {}
        start = f'{{"{names[0]}":'
        lead = f"(The agent calls {tool.name}({', '.join(names)}) with this JSON: {start}"
        written = self._model.write(script.lines(messages), lead, re.compile("[}\n]"), deadline)
        try:
            return json.JSONDecoder().raw_decode(start + written)[0]
        except ValueError as error:
            raise ProviderError(f"the LLM gave {tool.name} arguments that are not JSON") from error


class _Model:
    def __init__(self, folder: Path) -> None:
        self.lock = threading.Lock()
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.encode_special_tokens = True  # so that "<|im_end|>" in a caller's words is only text
        self._asking = [self._encode(f" {word}")[0] for word in _ASKING.split()]
        weights = decoder.load(folder)
        self._writer = decoder.Decoder(weights, CONTEXT)
        self._chooser = decoder.Decoder(weights, _CHOICE_CONTEXT)

    def write(self, lines: list[str], lead: str, enough: re.Pattern[str], deadline: float) -> str:
        """What follows `lead`. The first line stays, and the oldest of the rest go until they fit."""
        parts = [self._encode(script.EXAMPLES + lines[0]), *map(self._encode, [*lines[1:], lead])]
        while sum(map(len, parts)) > CONTEXT - MAX_TOKENS and len(parts) > 4:
            del parts[1 : min(1 + _DROPPED_TOGETHER, len(parts) - 3)]
        prompt, written, text = [token for part in parts for token in part], list[int](), ""
        while len(written) < MAX_TOKENS and not enough.search(text):
            logits = self._writer.logits(prompt + written, deadline)
            token = int(logits.argmax())
            if not written and lead.endswith(".") and not self._tokenizer.decode([token]).strip():
                token = max(self._asking, key=logits.__getitem__)  # it would add nothing, so it asks
            if token <= _END:
                break
            written.append(token)
            text = self._tokenizer.decode(written)
        return text

    def odds_of_yes(self, chat: list[tuple[str, str]], deadline: float) -> float:
        parts = [[_START, *self._encode(f"{role}\n{text}"), _END, *self._encode("\n")] for role, text in chat]
        prompt = [*(token for part in parts for token in part), _START, *self._encode("assistant\n")]
        logits = self._chooser.logits(prompt, deadline)
        return float(logits[self._encode("Yes")[0]] - logits[self._encode("No")[0]])

    def _encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text).ids


@cache
def _load(size: str) -> _Model:
    name = f"smollm2-{size.lower()}-genai"
    return _Model(hub.built(name, lambda to: convert(download_checkpoint(size), to)))


def download_checkpoint(size: str) -> Path:
    advice = "Run `heedful download --agent` with a network, or give --llm URL --model NAME"
    return hub.download(f"HuggingFaceTB/SmolLM2-{size}-Instruct", FILES, REVISIONS[size], advice)[0].parent
