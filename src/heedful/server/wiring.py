"""What `heedful doctor` needs of a server: how it is set up, and a guarded tool that does nothing."""

import asyncio
from collections.abc import Sequence
from typing import Literal

import httpx

from heedful.guard.policy import Policy, Rule
from heedful.records import Record
from heedful.server.settings import Settings
from heedful.stacks.platforms.webhook import ToolCall

TEST_CALL = "heedful-doctor-"  # the start of a test call's id
TEST_TOOL, TEST_RESULT = "heedful_doctor", "The test tool would have run."

Reach = Literal["unset", "unreachable", "reachable"]


class Wiring(Record):
    guarded: list[str]
    shadow: bool
    words: str
    secrets: list[str]  # the vendors whose secret is set
    tools: Reach
    mcp: Reach
    escalations: Reach
    allowed_hosts: list[str]
    vapi_audio: bool
    retell_api: bool

    @classmethod
    async def of(cls, settings: Settings, shadow: bool) -> "Wiring":
        urls = settings.tools_url, settings.mcp_url, settings.escalate_url
        tools, mcp, escalations = await asyncio.gather(*map(_reach, urls))
        return cls(
            guarded=list(settings.policy.tools),
            shadow=shadow,
            words=settings.words,
            secrets=list(settings.vendor_secrets),
            tools=tools,
            mcp=mcp,
            escalations=escalations,
            allowed_hosts=list(settings.allowed_hosts),
            vapi_audio=settings.vapi_audio is not None,
            retell_api=settings.retell_api is not None,
        )


def is_test(calls: Sequence[ToolCall]) -> bool:
    return all(call.tool == TEST_TOOL for call in calls)


def guards(policy: Policy, call: ToolCall) -> bool:
    return call.tool == TEST_TOOL or policy.guards(call.tool) is not None


def with_test_tool(policy: Policy) -> Policy:
    """Its threshold is its own, so that a policy's tuning does not decide the test."""
    rule = Rule(cues=["fear"], thresholds={"fear": 0.5}, action="run the test")
    return policy.model_copy(update={"tools": policy.tools | {TEST_TOOL: rule}})


async def _reach(url: str | None) -> Reach:
    """It only connects: any request might make a tool run."""
    if not url:
        return "unset"
    target = httpx.URL(url)
    try:
        async with asyncio.timeout(3):
            port = target.port or {"http": 80, "https": 443}[target.scheme]
            _, writer = await asyncio.open_connection(target.host, port)
    except OSError:
        return "unreachable"
    writer.close()
    return "reachable"
