"""`/v1/mcp`: a proxy in front of an MCP server, over Streamable HTTP. It stops only held tool calls."""

from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Annotated, Any

import httpx
from fastapi import APIRouter, Header, HTTPException, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, Field
from starlette.background import BackgroundTask

from heedful.errors import DataError
from heedful.records import Arguments
from heedful.server import hosted, tool_server, wiring
from heedful.server.bodies import CallHeader, json_value, understood
from heedful.server.service import CurrentService, Service
from heedful.stacks.gate import refusal
from heedful.stacks.platforms.webhook import CallId, Report, ToolCall, ToolName, present

router = APIRouter(tags=["platforms"])


class _Meta(BaseModel):
    call: CallId = Field(None, alias="heedful/call")


class _Params(BaseModel):
    name: ToolName
    arguments: Arguments | None = None
    meta: _Meta | None = Field(None, alias="_meta")


@router.api_route("/v1/mcp", methods=["GET", "DELETE"], include_in_schema=False)
@router.post("/v1/mcp")
async def proxy(
    request: Request,
    service: CurrentService,
    x_heedful_call: CallHeader = None,
    x_call_id: Annotated[str | None, Header(max_length=200, description="Vapi's id of the call.")] = None,
) -> Response:
    """The MCP server at `--mcp`. A held tool's result is the question to ask."""
    if not (url := service.settings.mcp_url):
        raise HTTPException(503, "this server has no MCP server: start it with --mcp URL")
    content = await request.body() if request.method == "POST" else b""
    if content:
        ids = present(x_heedful_call, x_call_id, request.query_params.get("call"))
        if answer := await _in_place_of(json_value(content), service, ids):
            return answer
    outgoing = tool_server.outgoing(service, request, url, content, service.settings.tools_key)
    if request.method == "GET":  # a stream of notifications may be silent for the whole session
        outgoing.extensions["timeout"]["read"] = None
    try:
        reply = await service.http.send(outgoing, stream=True)
    except httpx.HTTPError as error:
        raise HTTPException(
            502, f"the connection to the MCP server failed ({type(error).__name__})"
        ) from error
    if reply.is_redirect:  # the client would follow it, and go round the guard
        await reply.aclose()
        raise HTTPException(502, "the MCP server redirects: give its final address in --mcp")
    headers = tool_server.end_to_end(reply.headers.raw)
    return StreamingResponse(
        _body(reply), reply.status_code, headers, background=BackgroundTask(reply.aclose)
    )


async def _in_place_of(message: Any, service: Service, ids: list[str]) -> Response | None:
    """The answer to a message that must not be passed on."""
    if not isinstance(message, dict):
        raise DataError("send one JSON-RPC message at a time: MCP has no batches")
    if str(message.get("method")).strip().lower() != "tools/call":
        return None
    if not isinstance(message.get("id"), str | int):
        raise DataError("a tool call's id must be a string or an integer")
    with understood("a tool call"):
        params = _Params.model_validate(message.get("params"))
    call = ToolCall(tool=params.name, arguments=params.arguments or {})
    if not wiring.guards(service.settings.policy, call):
        return None
    ids = present(*ids, params.meta.call if params.meta else None)
    advice = await hosted.consult(service, ids, Report(calls=[call]))
    if (verdict := advice.verdicts[0]) and not wiring.is_test([call]):
        return None
    text = wiring.TEST_RESULT if verdict else f"{refusal(verdict)} {advice.note}".strip()
    # As an error, since a client checks any other result against the tool's output schema.
    result = {"resultType": "complete", "content": [{"type": "text", "text": text}], "isError": not verdict}
    return JSONResponse({"jsonrpc": "2.0", "id": message.get("id"), "result": result})


async def _body(reply: httpx.Response) -> AsyncIterator[bytes]:
    async with aclosing(reply):
        with suppress(httpx.HTTPError):  # too late for a status; the client sees the stream end
            async for chunk in reply.aiter_bytes():
                yield chunk
