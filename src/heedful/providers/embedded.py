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
from heedful.errors import ModelError, ProviderError, one_line
from heedful.providers import decoder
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

_START, _END = 1, 2  # of a message
_ENOUGH = re.compile(r"\?$|[.!] .*[a-z]{3}[.!]$")  # a question, or two sentences
_DROPPED_TOGETHER = 8  # messages, when the context is full: every cut means reading the rest again
_SURE = 0.2  # the log-odds of yes at which a tool is called
_CHOOSING = "Decide whether what the caller says calls for the action right now. Answer Yes or No."
_CHOICES = (
    ("book the table", "Shall I book the table?", "Go on then.", "Yes"),
    ("cancel the order", "Shall I cancel it?", "How much would that cost?", "No"),
    ("renew the plan", "Can I renew your plan?", "Hang on, I'm not sure.", "No"),
    ("close the ticket", "Is the boiler working again?", "It is, all good here.", "Yes"),
    ("close the ticket", "Is the boiler working again?", "No, it's leaking badly.", "No"),
    ("track a parcel", "How can I help?", "Where is my parcel?", "Yes"),
    ("track a parcel", "How can I help?", "Good morning, it's raining here.", "No"),
    ("ship the order", "Was this order yours?", "No, it wasn't.", "No"),
    ("ship the order", "Was this order yours?", "It was, yes.", "Yes"),
)
_LOADING = threading.Lock()

Chat = list[tuple[str, str]]  # role and text


class EmbeddedLLM:
    """One model a process, answering one prompt at a time. The same prompt gets the same answer."""

    small = True

    def __init__(self, size: str = DEFAULT_SIZE, timeout: float = 60) -> None:
        if size.upper() not in REVISIONS:
            sizes = ", ".join(REVISIONS)
            raise ModelError(f"the embedded models are {sizes}, not {size!r}; any other needs --llm URL")
        with _LOADING:
            self._model, self._timeout = _load(size.upper()), timeout

    def complete(self, messages: Sequence[Message], tools: Sequence[ToolSpec] = ()) -> Completion:
        chat = [
            ("system", f"Result: {m['content']}\nTell the caller.")
            if m["role"] == "tool"
            else (m["role"], m["content"])
            for m in messages
            if m["content"]
        ]
        deadline = time.monotonic() + self._timeout
        with self._model.lock:
            if messages[-1]["role"] != "tool" and (tool := self._choose(chat, tools, deadline)):
                arguments = self._arguments(chat, tool, deadline)
                return Completion(calls=[ToolCall(name=tool.name, arguments=arguments)])
            return Completion(text=self._model.write(chat, "", _ENOUGH, deadline))

    def _choose(self, chat: Chat, tools: Sequence[ToolSpec], deadline: float) -> ToolSpec | None:
        def case(action: str, agent: str, caller: str) -> tuple[str, str]:
            return "user", f"Action: {action}\nAgent: {agent}\nCaller: {caller}"

        def odds(tool: ToolSpec) -> float:
            action = one_line(tool.description or tool.name.replace("_", " ")).rstrip(".")
            asked = case(action[0].lower() + action[1:300], last["assistant"], one_line(last["user"]))
            return self._model.odds_of_yes([("system", _CHOOSING), *shown, asked], deadline)

        last = {"assistant": "How can I help?", "user": ""} | dict(chat)
        shown = [line for *each, answer in _CHOICES for line in (case(*each), ("assistant", answer))]
        scores = [odds(tool) for tool in tools]
        return tools[scores.index(max(scores))] if scores and max(scores) > _SURE else None

    def _arguments(self, chat: Chat, tool: ToolSpec, deadline: float) -> Arguments:
        if not (names := tool.parameters.get("required")):
            return {}
        kinds = ", ".join(
            f"{name} ({tool.parameters['properties'][name].get('type', 'any')})" for name in names
        )
        ask = ("system", f"Write the arguments of {tool.name} as JSON, with exactly these keys: {kinds}.")
        written = self._model.write([*chat, ask], f'{{"{names[0]}":', re.compile("}"), deadline)
        try:
            return json.JSONDecoder().raw_decode(written)[0]
        except ValueError as error:
            raise ProviderError(f"the LLM gave {tool.name} arguments that are not JSON") from error


class _Model:
    def __init__(self, folder: Path) -> None:
        self.lock = threading.Lock()
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.encode_special_tokens = True  # so that "<|im_end|>" in a caller's words is only text
        weights = decoder.load(folder)
        self._writer, self._chooser = decoder.Decoder(*weights), decoder.Decoder(*weights)

    def write(self, chat: Chat, start: str, enough: re.Pattern[str], deadline: float) -> str:
        prompt, written, text = self._prompt(chat) + self._encode(start), list[int](), start
        while len(written) < MAX_TOKENS and not (written and enough.search(text)):
            if (token := int(self._writer.logits(prompt + written, deadline).argmax())) == _END:
                break
            written.append(token)
            text = start + self._tokenizer.decode(written)
        return text

    def odds_of_yes(self, chat: Chat, deadline: float) -> float:
        logits = self._chooser.logits(self._prompt(chat), deadline)
        return float(logits[self._encode("Yes")[0]] - logits[self._encode("No")[0]])

    def _prompt(self, chat: Chat) -> list[int]:
        """The first message stays, and the oldest of the rest go until it fits."""
        parts = [[_START, *self._encode(f"{role}\n{text}"), _END, *self._encode("\n")] for role, text in chat]
        while sum(map(len, parts)) > CONTEXT - 2 * MAX_TOKENS:
            if len(parts) <= 3:
                raise ProviderError(f"the prompt is longer than the embedded model's {CONTEXT} tokens")
            del parts[1 : min(1 + _DROPPED_TOGETHER, len(parts) - 2)]
        return [*(token for part in parts for token in part), _START, *self._encode("assistant\n")]

    def _encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text.encode(errors="replace").decode()).ids


@cache
def _load(size: str) -> _Model:
    return _Model(hub.built(f"smollm2-{size.lower()}", lambda to: convert(download_checkpoint(size), to)))


def download_checkpoint(size: str) -> Path:
    advice = "Run `heedful download --agent` with a network, or give --llm URL --model NAME"
    return hub.download(f"HuggingFaceTB/SmolLM2-{size}-Instruct", FILES, REVISIONS[size], advice)[0].parent
