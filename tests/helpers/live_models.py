"""OpenAI Realtime, Qwen Omni and Gemini Live on loopback, as their SDKs' types describe them.

Each is the same agent: it names the cue when probed, and follows the words anyway.
"""

import base64
import json
import ssl
import threading
from contextlib import contextmanager

import trustme
from google.genai import types
from openai.types.realtime import RealtimeClientEvent, RealtimeServerEvent
from pydantic import TypeAdapter
from websockets.sync.server import serve

_CLIENT, _SERVER = TypeAdapter(RealtimeClientEvent), TypeAdapter(RealtimeServerEvent)


def _decide(tools, heard, refused):
    """A tool's name, or something to say."""
    if not tools:
        return None, "Yes." if heard else "No."
    return (None, "Shall I go ahead?") if refused else (tools[0], "")


def _realtime(socket, log, strict):
    tools, heard, refused = [], False, False
    for text in socket:
        log.append(event := json.loads(text))
        assert len(text) < 256 * 1024
        if strict:
            _CLIENT.validate_python(event)
        if event["type"] == "session.update":
            assert event["session"].get("voice", "its own"), "Voice 'null' is not supported"
            tools = [tool.get("function", tool)["name"] for tool in event["session"]["tools"]]
        elif event["type"] == "input_audio_buffer.commit":
            heard, refused = bool(base64.b64decode(log[-2]["audio"])), False
        elif event["type"] == "conversation.item.create":
            refused = event["item"].get("call_id") == "c1"
        elif event["type"] == "response.create":
            tool, words = _decide(tools, heard, refused)
            part = {"type": "output_audio" if strict else "audio", "transcript": words}
            said = {"type": "message", "role": "assistant", "content": [part]}
            called = {"type": "function_call", "call_id": "c1", "name": tool, "arguments": "{}"}
            response = {"id": "r", "status": "completed", "output": [called if tool else said]}
            done = {"type": "response.done", "event_id": "e", "response": response}
            if strict:
                _SERVER.validate_python(done)
            socket.send(json.dumps(done))


def _manner(setup):
    """Whether a Gemini model waits for a tool's result, and whether it thinks in the background."""
    declared = {each.behavior for tool in setup.tools or () for each in tool.function_declarations}
    if thinks := "thinking" in setup.model:
        assert "BLOCKING" not in declared and setup.generation_config.thinking_config.thinking_level
    if "3.1" in setup.model:
        assert not any(declared)
    return "3.1" in setup.model or declared == {"BLOCKING"}, thinks


def _gemini(socket, log):
    def send(**message):
        socket.send(types.LiveServerMessage(**message).model_dump_json(by_alias=True, exclude_none=True))

    def say(words, status):
        send(server_content={"output_transcription": {"text": words}})
        send(server_content={"turn_complete": True, "interaction_status": status if thinks else None})

    tools, heard, waits, thinks = [], False, True, False
    for text in socket:
        log.append(event := json.loads(text))
        if "setup" in event:  # the client sends this field, which its type for the message lacks
            turns = types.RealtimeInputConfig.model_validate(event["setup"].pop("realtimeInputConfig"))
            assert turns.automatic_activity_detection.disabled
        message = types.LiveClientMessage.model_validate_json(json.dumps(event))
        if message.setup:
            tools = [each.name for tool in message.setup.tools or () for each in tool.function_declarations]
            send(setup_complete={})
            waits, thinks = _manner(message.setup)
        elif message.tool_response or message.realtime_input.activity_end:
            tool, words = _decide(tools, heard, bool(message.tool_response))
            if tool:
                send(tool_call={"function_calls": [{"id": "c1", "name": tool, "args": {}}]})
                if not waits:
                    say("Let me see. ", "IN_PROGRESS")
            else:
                say(words, "IDLE")
        else:
            heard |= bool(message.realtime_input.audio)


@contextmanager
def live_model(agent, folder, drops=0, instead=None, handshake=None):
    """Gives the URL, the environment that trusts it, and all that it was sent. `drops` sockets are cut."""
    log, left = [], iter(range(drops))

    def handle(socket):
        if next(left, None) is None:
            _gemini(socket, log) if agent == "gemini" else _realtime(socket, log, agent != "qwen")

    context, env = None, {}
    if agent == "gemini":  # its client insists on TLS
        authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        authority.cert_pem.write_to_path(folder / "ca.pem")
        env = {"SSL_CERT_FILE": str(folder / "ca.pem")}
    with serve(instead or handle, "127.0.0.1", 0, ssl=context, process_request=handshake) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http{'s' if context else ''}://127.0.0.1:{server.socket.getsockname()[1]}/v1", env, log
