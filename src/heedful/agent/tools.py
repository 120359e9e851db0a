"""The user's tools, as the LLM sees them and as they run."""

import inspect
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from pydantic import ConfigDict, ValidationError, create_model

from heedful.errors import HeedfulError, ProviderError
from heedful.guard import answers, language
from heedful.providers.llm import ToolCall, ToolSpec
from heedful.records import Arguments

MAX_RESULT = 2000  # characters of a tool's result that the LLM sees

_LONG_WORD = re.compile(r"[a-z]{4,}")
_VAGUE = {"this", "that", "with", "from", "your", "their", "when", "have"}

logger = logging.getLogger("heedful")


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    function: Callable[..., object]
    parse: Callable[[Arguments], Arguments] = dict

    @classmethod
    def of(cls, function: Callable[..., object]) -> Self:
        """The LLM is told the function's name, docstring and parameters."""
        if inspect.iscoroutinefunction(function) or not hasattr(function, "__name__"):
            raise HeedfulError(f"a tool must be a named function that is not async, unlike {function!r}")
        fields: dict[str, Any] = {
            name: (
                Any if p.annotation is p.empty else p.annotation,
                ... if p.default is p.empty else p.default,
            )
            for name, p in inspect.signature(function, eval_str=True).parameters.items()
            if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        }
        strict = ConfigDict(extra="forbid", allow_inf_nan=False)
        model = create_model(function.__name__, __config__=strict, **fields)
        description, schema = inspect.getdoc(function) or "", model.model_json_schema()
        spec = ToolSpec(name=function.__name__, description=description, parameters=schema)
        return cls(spec, function, lambda arguments: dict(model.model_validate(arguments)))

    @classmethod
    def stand_in(cls, name: str, description: str, result: str = "That is done.") -> Self:
        """Does nothing, for trying an agent out."""
        return cls(ToolSpec(name=name, description=description), lambda **_: result)

    def run(self, arguments: Arguments) -> str:
        try:
            return str(self.function(**arguments))[:MAX_RESULT]
        except Exception as error:  # its message may hold what the caller must not hear
            logger.exception("the tool %s failed", self.spec.name)
            raise ProviderError(f"the tool {self.spec.name} failed") from error

    def invited_by(self, words: str, has_run: bool = False) -> bool:
        """Whether the caller refuses nothing, and names this action or, before it has run, just agrees."""
        own = set(_LONG_WORD.findall(f"{self.spec.name} {self.spec.description}".lower())) - _VAGUE
        named = own.intersection(_LONG_WORD.findall(words.lower()))
        english = language.load()
        if named:
            return not answers.objects(words, english)
        return not has_run and answers.sounds_agreeable(words, english)


def parsed(wanted: ToolCall, tools: dict[str, Tool]) -> ToolCall:
    """With the arguments that would really be used, since those are what the caller is asked about."""
    if wanted.name not in tools:
        raise ProviderError("the LLM called a tool that the agent does not have")
    try:
        return wanted.model_copy(update={"arguments": tools[wanted.name].parse(wanted.arguments)})
    except ValidationError as error:
        raise ProviderError(f"the LLM gave {wanted.name} arguments that do not fit it") from error
