"""The docs' settings, and the requests that the other tests send, against each vendor's own types."""

import json
import re
import subprocess

from line import TOOL
from platforms import retell_call, vapi_tools
from pydantic import TypeAdapter
from pydantic.alias_generators import to_camel
from support import ROOT, missing

from heedful.stacks.platforms import elevenlabs, vapi
from heedful.stacks.platforms.webhook import Held, ToolCall

VAPI = ROOT / ".cache/vapi/bin/python"  # its SDK needs an older pydantic than ours

# A field that the type lacks would be kept as an extra, and not refused.
VAPI_CHECK = """
import json, sys, vapi
for name, value in json.load(sys.stdin):
    assert not (extra := getattr(vapi, name).model_validate(value).model_extra.keys() - {"type"}), extra
"""


def vapi_fields(module):
    """From the source, since Vapi's larger types take a minute to import."""
    (file,) = VAPI.parents[1].glob(f"lib/*/site-packages/vapi/types/{module}.py")
    return {to_camel(name) for name in re.findall(r"^    (\w+): ", file.read_text(), re.M)}


def settings_in(page):
    blocks = re.findall(r"```json\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    return [json.loads(block) for block in blocks]


def test_vapi():
    if not VAPI.exists():
        missing("Vapi's SDK is not installed in .cache/vapi")
    tools = vapi_tools((TOOL, {"amount": 20}), said=[("agent", "Hello."), ("user", "Send it.")])["message"]
    (assistant,) = settings_in("vapi.md")
    assert tools.keys() - {"toolCalls"} <= vapi_fields("server_message_tool_calls")
    assert {"role", "transcript", "transcriptType"} <= vapi_fields("server_message_transcript")
    assert {"id", "monitor", "phoneCallProviderId"} <= vapi_fields("call")
    assert assistant.keys() <= vapi_fields("create_assistant_dto")
    held = Held(ToolCall(tool=TOOL, arguments={}), "Not done.", "Shall I?")
    values = [
        ("ToolCall", *tools["toolCallList"]),
        *zip(("BotMessage", "UserMessage"), tools["artifact"]["messages"], strict=True),
        ("Monitor", {"listenUrl": "wss://a", "controlUrl": "https://a"}),
        ("ToolCallResult", *vapi.answer([held])["results"]),
        ("ClientInboundMessageSay", vapi.saying("Hello.")),
        ("ClientInboundMessageAddMessage", vapi.noting("A note.")),
        ("Server", assistant["server"]),
        ("KeypadInputPlan", assistant["keypadInputPlan"]),
    ]
    done = subprocess.run([VAPI, "-c", VAPI_CHECK], input=json.dumps(values), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_retell():
    from retell import types
    from retell.types.llm_create_params import GeneralToolCustomTool

    call = retell_call([("agent", "Shall I?", 1.0, 2.0), ("keys", "1")])
    assert not types.PhoneCallResponse.model_validate(call).model_extra
    kinds = types.CallRegisterPhoneCallParams, GeneralToolCustomTool, types.AgentUpdateParams
    for kind, given in zip(kinds, settings_in("retell.md"), strict=True):
        assert given.keys() == TypeAdapter(kind).validate_python(given).keys()


def test_elevenlabs():
    from elevenlabs import WebhookToolConfigInput

    (given,) = settings_in("elevenlabs.md")
    schema = WebhookToolConfigInput.model_validate(given).api_schema
    filled = {"system__conversation_history": '{"entries": [{"role": "user", "message": "Hi."}]}'}
    body = {
        name: filled.get(field.dynamic_variable, field.dynamic_variable or 20)
        for name, field in schema.request_body_schema.properties.items()
    }
    read = elevenlabs.read(body, dict([schema.url.partition("?")[2].split("=")]))
    assert read.ids == ["system__conversation_id", "system__call_sid"] and read.report.whole
    assert read.report.calls == [ToolCall(tool=TOOL, arguments={"amount": 20})]
