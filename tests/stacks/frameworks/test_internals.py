"""A release that lacks something that the guard needs is refused before the call begins."""

import pytest
from livekit.agents.llm.async_toolset import AsyncToolset
from livekit.agents.voice import generation, tool_executor
from livekit_rig import LiveKitRig
from pipecat.services.llm_service import LLMService
from pipecat_rig import PipecatRig
from rig import run

from heedful.errors import HeedfulError


async def rewritten(self, call): ...


@pytest.mark.parametrize(
    ("rig", "owner", "name", "replacement", "problem"),
    [
        (PipecatRig, LLMService, "_run_function_call", rewritten, "does not use _functions, handler"),
        (PipecatRig, LLMService, "_service_tools", None, "_service_tools is missing"),
        (LiveKitRig, tool_executor, "_ToolExecutor", None, "execute is missing"),
        (LiveKitRig, tool_executor._ToolExecutor, "execute", rewritten, "does not use .*raw_arguments"),
        (LiveKitRig, generation, "_execute_tools_task", rewritten, "does not use _tool_executor"),
        (LiveKitRig, AsyncToolset, "__init__", rewritten, "does not use _executor"),
    ],
)
@run
async def test_attach_names_what_is_missing_and_what_to_do(
    rig, owner, name, replacement, problem, monkeypatch
):
    agent = rig()
    monkeypatch.setattr(owner, name, replacement)
    with pytest.raises(HeedfulError, match=f"cannot guard tools in .*{problem}.* or install .*=="):
        await agent.__aenter__()
