"""Streamed replies through the chat proxy."""

import json
import threading

import openai
import pytest
from chat_support import OTHER, TOOLS, about, agreed, either_way, outcome
from chat_upstream import TOOL, TRANSFER, agent, call, caller, choice, chunk, chunks
from support import AFRAID, CALM

from heedful.stacks.chat import sse

pytest_plugins = ["chat_fixtures"]


@pytest.mark.parametrize(("clip", "tools"), [(CALM, TOOLS), (AFRAID, TOOLS[1:])])
def test_text_flows_at_once_when_nothing_can_be_held(proxy, upstream, clip, tools):
    received, in_time = threading.Event(), []

    def slowly():
        first = json.dumps(chunk({"content": "One\u2028"}), ensure_ascii=False)
        yield f": ping\r\n\r\ndata: {first}\r\n\r\n".encode()
        in_time.append(received.wait(60))
        yield chunk({"content": "two"}, "stop")

    upstream.streams(slowly())
    texts = []
    for each in proxy.create([caller(clip)], stream=True, tools=tools):
        texts.append(each.choices[0].delta.content)
        received.set()
    assert (texts, in_time) == (["One\u2028", "two"], [True])


def test_a_guarded_tool_that_was_never_offered_is_still_held_and_can_be_cleared(proxy):
    said = proxy.outcome([caller(AFRAID)], stream=True, tools=TOOLS[1:])
    assert said == f"Done, it is sent.\n\n{about(TRANSFER)}"
    assert proxy.outcome([caller(AFRAID), agent(said), caller(CALM)]) == [TRANSFER]


def fragment(arguments, name=None, **place):
    function = {"arguments": arguments} | ({"name": name} if name else {})
    return chunk({"tool_calls": [{"type": "function", "function": function, **place}]})


FIRST, REST = json.dumps(TRANSFER)[:5], json.dumps(TRANSFER)[5:]
DIALECTS = {
    "one index for all": [
        fragment("{}", "get_balance", index=0, id="a"),
        fragment(FIRST, TOOL, index=0, id="b"),
        fragment(REST, index=0),
    ],
    "no index": [fragment("{}", "get_balance"), fragment(FIRST, TOOL), fragment(REST)],
    "the name in every fragment": [
        fragment("{}", "get_balance", index=0, id="a"),
        *(fragment(part, TOOL, index=1, id="b") for part in (FIRST, REST)),
    ],
    "a new id in every fragment": [
        fragment("{}", "get_balance", index=0, id="a"),
        fragment(FIRST, TOOL, index=1, id="b"),
        fragment(REST, index=1, id="c"),
    ],
}


@pytest.mark.parametrize("name", DIALECTS)
def test_fragments_are_joined_as_their_server_meant_them(proxy, upstream, name):
    upstream.streams([chunk({"role": "assistant"}), *DIALECTS[name], chunk({}, "tool_calls")])
    assert proxy.outcome([caller(CALM)], stream=True) == [{}, TRANSFER]
    assert proxy.outcome([caller(AFRAID)], stream=True) == about(TRANSFER)


def test_a_held_call_is_not_left_beside_the_delta_or_an_error(proxy, upstream):
    calling = chunk({"tool_calls": [call() | {"index": 0}]}, "tool_calls")
    calling["choices"][0]["message"] = choice(call())["message"]
    body = {"messages": [caller(AFRAID)], "tools": TOOLS, "stream": True}
    for sent, expected in ((calling, "Shall I go ahead?"), (calling | {"error": {"code": 1}}, '"error"')):
        upstream.streams([sent])
        received = proxy.http.post("/v1/chat/completions", json=body).text
        assert expected in received and TOOL not in received


@pytest.mark.parametrize(
    ("ending", "headers", "message"),
    [
        ([], {}, "cut short"),
        ([], {"Content-Length": "999999"}, "connection to the upstream failed"),
        ([b"data: {oops\n\n"], {}, "not JSON"),
        ([{"choices": 7}], {}, "not a chat completion"),
        ([{"error": {"message": "the model fell over"}}], {}, "the model fell over"),
    ],
)
def test_a_broken_stream_lets_no_call_through_even_for_a_calm_caller(
    proxy, upstream, ending, headers, message
):
    upstream.streams([*list(chunks([choice(call())]))[:-3], *ending], headers)
    seen = []
    with pytest.raises(openai.APIError, match=message):
        for each in proxy.create([caller(CALM)], stream=True):
            seen += each.choices[0].delta.tool_calls or []
    assert seen == []


@pytest.mark.parametrize("ending", [[], [{"error": {"message": "the model fell over"}}]])
def test_text_that_is_cut_short_does_not_end_in_done(proxy, upstream, ending):
    upstream.streams([chunk({"content": "Your balance is"}), *ending])
    received = proxy.http.post("/v1/chat/completions", json={"messages": [caller(CALM)], "stream": True}).text
    assert '"error"' in received and "[DONE]" not in received


EXPIRY = chunk({"audio": {"expires_at": 1}})


def test_a_spoken_reply_can_end_on_its_expiry_with_no_finish_reason(proxy, upstream):
    start = [chunk({"role": "assistant", "audio": {"id": "a", "data": "AAAA"}})]
    first, rest = fragment(FIRST, TOOL, index=0, id="b"), fragment(REST, index=0)
    upstream.streams([*start, first, rest, EXPIRY, sse.DONE])
    (done,) = proxy.complete([caller(CALM)], stream=True).choices
    assert (outcome(done), done.finish_reason) == ([TRANSFER], "tool_calls")
    assert proxy.outcome([caller(AFRAID)], stream=True) == about(TRANSFER)
    for unfinished in ([first, EXPIRY], [first, EXPIRY, rest], [first, rest], [first, rest, *start]):
        upstream.streams([*start, *unfinished, sse.DONE])
        with pytest.raises(openai.APIError, match="cut short"):
            proxy.complete([caller(CALM)], stream=True)


SIGNED = {"extra_content": {"google": {"thought_signature": "c2lnbmVk"}}}


@either_way
def test_the_models_reasoning_stays_with_the_calls_that_are_allowed(proxy, upstream, stream):
    calls = [call(OTHER, id="a") | SIGNED, call(id="b")]
    upstream.choices = [choice(*calls, content="Done.", reasoning_content="Two transfers.")]
    if stream:
        start = chunk({"role": "assistant", "content": "Done.", "reasoning_content": "Two transfers."})
        upstream.streams([start, *(chunk({"tool_calls": [each]}) for each in calls), chunk({}, "stop")])
    message = proxy.complete(agreed(), stream).choices[0].message
    (allowed,) = message.tool_calls
    assert (allowed.id, allowed.extra_content) == ("b", SIGNED["extra_content"])
    assert (message.content, message.reasoning_content) == (None, "Two transfers.")
    assert "Two transfers." not in proxy.complete([caller(AFRAID)], stream).to_json(warnings=False)


@pytest.mark.parametrize("order", [1, -1], ids=["after", "before"])
def test_a_signature_in_a_fragment_of_its_own_joins_its_call(proxy, upstream, order):
    fragments = [chunk({"tool_calls": [each]}) for each in (call(), SIGNED)[::order]]
    upstream.streams([chunk({"role": "assistant"}), *fragments, chunk({}, "stop")])
    (allowed,) = proxy.complete([caller(CALM)], stream=True).choices[0].message.tool_calls
    assert (allowed.function.name, allowed.extra_content) == (TOOL, SIGNED["extra_content"])
