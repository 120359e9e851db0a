"""The MCP proxy, between the real SDK's client and server."""

import httpx
import mcp
import mcp_server
import pytest
from line import DONE, TOOL
from phone import phone
from rig import banking, run
from support import AFRAID, CALM, serving


@pytest.fixture(scope="module")
def proxy():
    ran = []
    with (
        mcp_server.bank(ran) as url,
        serving(banking(), mcp_url=url) as address,
        phone(address, "rate=16000&id=calm&words=host") as calm,
        phone(address, "rate=16000&id=afraid&words=host") as afraid,
    ):
        for call, voice in ((calm, CALM), (afraid, AFRAID)):
            call.say(voice).send("end_turn", text="Send it.").next("turn")
        yield f"http://{address}/v1/mcp", ran


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@run
async def test_all_but_a_held_tool_works_as_without_the_proxy(proxy, mode):
    url, ran = proxy
    progress, before = [], len(ran)

    async def note(*steps):
        progress.append(steps[:2])

    async with mcp.Client(url, mode=mode) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == {TOOL, "get_balance"}
        balance = await client.call_tool("get_balance", progress_callback=note)
        assert (balance.structured_content, progress) == ({"result": 100}, [(1, 2)])
        results = [
            await client.call_tool(TOOL, {"amount": 20, "call": "calm"}, meta=meta)
            for meta in (None, {"heedful/call": "afraid"}, {"heedful/call": "calm"})
        ]
    assert [each.is_error for each in results] == [True, True, False] and ran[before:] == [20]
    assert "Shall I go ahead?" in results[1].content[0].text and results[2].content[0].text == DONE


def test_a_header_names_the_call_and_what_cannot_be_read_is_not_passed_on(proxy):
    url, ran = proxy
    before, params = len(ran), {"name": TOOL, "arguments": {"amount": 20}}
    message = {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params}
    with httpx.Client(verify=False, timeout=60) as http:
        for header in ("x-call-id", "x-heedful-call"):
            reply = http.post(url, json=message, headers={header: "afraid"}).json()
            assert reply["id"] == 7 and "Shall I go ahead?" in reply["result"]["content"][0]["text"]
        for unread in (
            [message],
            message | {"params": [TOOL]},
            message | {"params": params | {"arguments": "x"}},
        ):
            assert http.post(url, json=unread).status_code == 400
    assert ran[before:] == []
