"""Which of an agent's tools are held, and which agents are refused."""

import pytest
from agents import Agent, HostedMCPTool, WebSearchTool, function_tool, handoff
from agents.mcp import MCPServer
from agents.realtime import RealtimeAgent
from agents.testing import function_call
from line import DONE, TOOL
from mcp.types import CallToolResult, TextContent, Tool
from rig import banking, run
from sdk_lines import AgentsPipeline
from support import AFRAID, CALM

from heedful.errors import DataError, PolicyError
from heedful.stacks.openai_agents import attach


@function_tool
def approve_transfer(amount: int): ...


def hosted(**more):
    return HostedMCPTool({"type": "mcp", "server_label": "bank", "server_url": "http://127.0.0.1:1", **more})


def guarding(name):
    return banking(tools={name: banking().tools[TOOL]})


INNER = Agent(name="Payments", tools=[approve_transfer])


@pytest.mark.parametrize(
    ("parts", "policy", "why"),
    [
        ({"tools": [hosted()]}, banking(), "hosted MCP server"),
        ({"tools": [hosted(allowed_tools=[TOOL])]}, banking(), "hosted MCP server"),
        ({"handoffs": [Agent(name="Other", tools=[hosted()])]}, banking(), "hosted MCP server"),
        ({"tools": [WebSearchTool()]}, guarding("web_search"), "no guardrail on web_search"),
        ({"handoffs": [INNER]}, guarding("transfer_to_payments"), "no guardrail on the handoff"),
        ({"tools": [approve_transfer, INNER.as_tool("pay", "")]}, banking(), "the agent inside pay"),
        ({}, banking(), "guards none"),
    ],
)
def test_a_guarded_tool_that_no_hook_covers_is_refused(parts, policy, why):
    with pytest.raises(PolicyError, match=why):
        attach(Agent(name="Teller", **parts), policy=policy)


def test_other_tools_are_let_be_and_so_is_the_agent():
    others = [hosted(allowed_tools=["rates"]), WebSearchTool(), Agent(name="Help").as_tool("help", "")]
    agent = Agent(name="Teller", tools=[approve_transfer, *others])
    attach(agent, policy="banking", safe_agent_tools=["help"])
    assert agent.tools[0] is approve_transfer and not approve_transfer.tool_input_guardrails


def test_settings_that_would_get_round_the_guard_are_refused():
    agent = RealtimeAgent(name="Teller", tools=[approve_transfer])
    with pytest.raises(PolicyError, match="initial_model_settings"):
        attach(agent, policy="banking").session(model_config={"initial_model_settings": {"tools": []}})
    with pytest.raises(DataError, match="needs an Agent"):
        attach(agent, policy="banking").pipeline()
    with pytest.raises(DataError, match="output_rate"):
        attach(INNER, policy="banking").pipeline(config={"tts_settings": {"transform_data": abs}})


class Bank(MCPServer):
    name = "bank"
    connect = cleanup = list_prompts = get_prompt = None

    def __init__(self, send):
        super().__init__()
        self.send = send

    async def list_tools(self, *_, **__):
        return [Tool(name=TOOL, input_schema={"type": "object"})]

    async def call_tool(self, name, arguments, meta=None):
        return CallToolResult(content=[TextContent(type="text", text=self.send(**arguments))])


@pytest.mark.parametrize("way", ["agent", "handoff", "mcp"])
@run
async def test_a_tool_is_held_however_it_is_reached(way):
    class Reaching(AgentsPipeline):
        def agent(self, tool, model):
            if way == "mcp":
                return Agent(name="Teller", model=model, mcp_servers=[Bank(self.send)])
            desk, payments = Agent(name="Desk", model=model), Agent(name="Pay", model=model, tools=[tool])
            desk.handoffs, payments.handoffs = [payments if way == "agent" else handoff(payments)], [desk]
            return desk

        def think(self, request):
            if not request.tools:
                return [function_call("transfer_to_pay", {}, call_id="handoff")]
            return super().think(request)

    async with Reaching(later_tools=[TOOL] * (way != "agent")) as line:
        assert (await line.turn(AFRAID, "Send it.", [8400])).endswith("Shall I go ahead?")
        assert line.ran == []
        assert await line.turn(CALM, "Yes.", [8400]) == DONE
        assert line.ran == [8400]
