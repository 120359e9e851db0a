"""`POST /v1/chat/completions`: a proxy that hears the caller and holds tool calls."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from typing import Annotated

import httpx
from fastapi import APIRouter, FastAPI, Header, HTTPException, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import ValidationError
from pydantic_core import from_json
from starlette.background import BackgroundTask

from heedful import tracing
from heedful.errors import DataError, ModelError, StoreError, explain
from heedful.server.service import CurrentService, Service
from heedful.server.upstream import upstream_headers, upstream_url
from heedful.stacks.chat import history, sse, wire
from heedful.stacks.chat.judge import Judge, UpstreamError, readable
from heedful.stacks.chat.prompt import prompt
from heedful.stacks.chat.replay import Replayer
from heedful.stacks.chat.stream import relay

_PASSED_BACK = ("content-type", "retry-after", "x-should-retry", "x-request-id", "x-ratelimit-", "openai-")
_BODY = {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}
_CallId = Annotated[str | None, Header(max_length=200, description="Names the call in logs and escalations.")]


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    service = app.state.service
    app.state.replayer = Replayer(service, service.log, service.metrics.turn)
    yield


router = APIRouter(tags=["proxies"], lifespan=_lifespan)


@router.post("/v1/chat/completions", openapi_extra={"requestBody": _BODY})
async def complete(
    request: Request,
    service: CurrentService,
    x_heedful_call: _CallId = None,
) -> Response:
    """OpenAI's Chat Completions. In place of a held tool call, the reply is the question to ask."""
    url, settings = upstream_url(service, "/chat/completions"), service.settings
    body, parsed = await asyncio.to_thread(_parse, await request.body())
    past = await asyncio.to_thread(history.read, parsed.messages, settings.policy, x_heedful_call)
    replayer: Replayer = request.app.state.replayer
    await service.refresh()
    try:
        judge = Judge(replayer, await replayer.replay(past), past.keys[-1])
    except ModelError:
        service.metrics.fault()
        raise
    body["messages"] = prompt(
        body["messages"], past, judge.saved.turns, settings.text_only_upstream, not service.shadow
    )

    with _bad_gateway():
        with tracing.span("upstream") as span:
            reply = await _send(service, request, url, body)
            span.set_attribute("http.response.status_code", reply.status_code)
        headers = {name: value for name, value in reply.headers.items() if name.startswith(_PASSED_BACK)}
        headers["x-heedful-call"] = past.call_id
        if reply.is_success and headers.get("content-type", "").startswith("text/event-stream"):
            events = _events(reply, judge, withhold=await judge.might_hold(parsed.offered))
            return StreamingResponse(events, headers=headers, background=BackgroundTask(reply.aclose))
        async with aclosing(reply):
            content = await reply.aread()
        judged = await _amended(content, judge) if reply.is_success else _error_body(content)
        return Response(content if service.shadow else judged, reply.status_code, headers)


def _parse(content: bytes) -> tuple[wire.Json, wire.Request]:
    try:
        body = from_json(content, allow_inf_nan=False)
        return body, wire.Request.model_validate(body)
    except ValidationError as error:
        raise DataError(f"not a chat request: {explain(error)}") from error
    except ValueError as error:
        raise DataError(f"the body is not JSON: {error}") from error


async def _send(service: Service, request: Request, url: str, body: wire.Json) -> httpx.Response:
    headers = httpx.Headers(upstream_headers(service, request), encoding="latin-1")  # as they came
    headers["content-type"] = "application/json"
    content, query = await asyncio.to_thread(json.dumps, body), request.url.query or None
    outgoing = service.http.build_request("POST", url, params=query, headers=headers, content=content)
    outgoing.headers.pop("cookie", None)  # httpx keeps those of earlier replies, which were to other clients
    return await service.http.send(outgoing, stream=True)


async def _amended(content: bytes, judge: Judge) -> bytes:
    completion = json.loads(content)
    choices, completion = readable(completion).choices, wire.with_calls_only_in("message", completion)
    if choices:
        completion["choices"] = await judge.amend(completion["choices"])
    return json.dumps(completion).encode()


def _error_body(content: bytes) -> bytes:
    """A client that ignores the status must find no tool call in it."""
    try:
        body = from_json(content)
    except ValueError:
        return b"" if any(key.encode() in content for key in wire.CALLS) else content
    return content if (kept := wire.without_calls(body)) == body else json.dumps(kept).encode()


async def _events(reply: httpx.Response, judge: Judge, withhold: bool) -> AsyncIterator[bytes]:
    try:
        with _bad_gateway():
            async with aclosing(reply):
                async for chunk in relay(sse.decode(reply.aiter_bytes()), judge, withhold):
                    yield sse.encode(chunk)
                    if chunk.get("error"):
                        return
        yield sse.DONE
    except HTTPException as error:  # too late for a status, so this is how the protocol says it
        yield sse.encode({"error": {"message": error.detail, "type": "heedful_error"}})


@contextmanager
def _bad_gateway() -> Iterator[None]:
    try:
        yield
    except httpx.HTTPError as error:  # only its kind: its text can quote a header, and so a key
        raise HTTPException(502, f"the connection to the upstream failed ({type(error).__name__})") from error
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise HTTPException(502, "the upstream's reply is not JSON") from error
    except RecursionError as error:
        raise HTTPException(502, "the upstream's reply is nested too deeply") from error
    except StoreError as error:
        raise HTTPException(503, str(error)) from error
    except UpstreamError as error:
        raise HTTPException(502, str(error)) from error
