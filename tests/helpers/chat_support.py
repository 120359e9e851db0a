"""The real openai client, through the real server, to an upstream on loopback."""

import json
from contextlib import contextmanager

import openai
import pytest
from chat_upstream import TOOL, TRANSFER, agent, caller
from openai.lib.streaming.chat import ChatCompletionStreamState
from support import AFRAID, CALM, serving

from heedful import Policy
from heedful.guard.action import Action

BANKING = Policy.load("banking")
TOOLS = [{"type": "function", "function": {"name": name}} for name in (TOOL, "get_balance")]
OTHER = {"amount": 9000, "to": "Sam"}

either_way = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def typed(text):
    return {"role": "user", "content": text}


def about(arguments, policy=BANKING):
    return Action.of(policy, TOOL, arguments).wordings[0]


def questioned(arguments=TRANSFER):
    return [caller(AFRAID), agent(about(arguments))]


def agreed(arguments=TRANSFER):
    return [*questioned(arguments), caller(CALM, "Yes, go ahead.")]


class Proxy:
    def __init__(self, address, key):
        # Loading certificates would take longer than most requests.
        self.http = openai.DefaultHttpxClient(base_url=f"http://{address}", verify=False, timeout=60)
        self.client = openai.OpenAI(
            base_url=f"http://{address}/v1", api_key=key, max_retries=0, http_client=self.http
        )

    def create(self, messages, **options):
        return self.client.chat.completions.create(model="m", messages=messages, **{"tools": TOOLS} | options)

    def complete(self, messages, stream=False, **options):
        """A stream is put together by the SDK's own helper."""
        if not stream:
            return self.create(messages, **options)
        state = ChatCompletionStreamState()
        for each in self.create(messages, stream=True, **options):
            state.handle_chunk(each)
        return state.current_completion_snapshot

    def outcome(self, messages, stream=False, **options):
        return outcome(self.complete(messages, stream, **options).choices[0])

    def metric(self, name):
        lines = self.http.get("/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"heedful_{name}_total"))


def outcome(choice):
    """The arguments of each call that got through, or else what is said."""
    message = choice.message
    assert message.role == "assistant"
    if message.tool_calls:
        return [json.loads(each.function.arguments) for each in message.tool_calls]
    assert (choice.finish_reason, message.function_call, message.audio) == ("stop", None, None)
    return message.content


@contextmanager
def proxying(upstream, policy=BANKING, client_key="sk-client", **settings):
    with serving(policy, **{"upstream": upstream.url} | settings) as address:
        proxy = Proxy(address, client_key)
        with proxy.client:
            yield proxy
