"""`POST /v1/chat/completions`: a proxy that hears the caller and holds tool calls."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from functools import partial

import httpx
from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from fastapi.responses import StreamingResponse
from pydantic_core import from_json
from starlette.background import BackgroundTask

from heedful import tracing
from heedful.errors import ModelError, StoreError
from heedful.server import hosted
from heedful.server.bodies import JSON_BODY, CallHeader, json_value, understood
from heedful.server.chat_host import ChatHost
from heedful.server.service import CurrentService, Service
from heedful.server.upstream import upstream_headers, upstream_url
from heedful.stacks.chat import history, live, sse, wire
from heedful.stacks.chat.judge import HistoryJudge, Judge, UpstreamError, readable
from heedful.stacks.chat.prompt import note_role, prompt
from heedful.stacks.chat.replay import Replayer
from heedful.stacks.chat.stream import relay
from heedful.stacks.platforms import vapi
from heedful.stacks.platforms.webhook import Report, present

_PASSED_BACK = ("content-type", "retry-after", "x-should-retry", "x-request-id", "x-ratelimit-", "openai-")
_Judged = tuple[Judge, str]  # with the call's id


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    service = app.state.service
    app.state.replayer = Replayer(ChatHost(service), service.log, service.metrics.turn)
    yield


router = APIRouter(tags=["proxies"], lifespan=_lifespan)


@router.post("/v1/chat/completions", openapi_extra=JSON_BODY)
async def complete(
    request: Request,
    service: CurrentService,
    x_heedful_call: CallHeader = None,
) -> Response:
    """OpenAI's Chat Completions. In place of a held tool call, the reply is the question to ask."""
    url = upstream_url(service, "/chat/completions")
    body, parsed = await asyncio.to_thread(_parse, await request.body())
    await service.refresh()
    joined = await _join(service, body, parsed, x_heedful_call)
    judge, call_id = joined or await _replay(request, service, body, parsed, x_heedful_call)
    body = live.for_the_llm(body)

    with _bad_gateway():
        with tracing.span("upstream") as span:
            reply = await _send(service, request, url, body)
            span.set_attribute("http.response.status_code", reply.status_code)
        headers = {name: value for name, value in reply.headers.items() if name.startswith(_PASSED_BACK)}
        headers["x-heedful-call"] = call_id
        if reply.is_success and headers.get("content-type", "").startswith("text/event-stream"):
            events = _events(reply, judge, withhold=await judge.might_hold(parsed.offered))
            return StreamingResponse(events, headers=headers, background=BackgroundTask(reply.aclose))
        async with aclosing(reply):
            content = await reply.aread()
        judged = await _amended(content, judge) if reply.is_success else _error_body(content)
        return Response(content if service.shadow else judged, reply.status_code, headers)


def _parse(content: bytes) -> tuple[wire.Json, wire.Request]:
    with understood("a chat request"):
        return (body := json_value(content)), wire.Request.model_validate(body)


async def _join(service: Service, body: wire.Json, parsed: wire.Request, id: str | None) -> _Judged | None:
    """For a request that brings no audio, and names a call that is being heard. Adds the note to `body`."""
    if any(part.type == "input_audio" for message in parsed.messages for part in message.parts):
        return None
    with understood("a request from Vapi"):
        named = vapi.Call.model_validate(body.get("call") or {})
    if not (ids := present(id, *named.ids)):
        return None
    consult, said = partial(hosted.consult, service, ids), live.utterances(parsed.messages)
    report = Report(
        utterances=said, whole=True, control=named.control, wants="note", offered=[*parsed.offered]
    )
    if not (advice := await consult(report)).heard:
        return None
    if advice.note:
        body["messages"].append({"role": note_role(body["messages"]), "content": advice.note})
    return live.LiveJudge(consult, service.settings.policy, service.shadow, advice), ids[0]


async def _replay(
    request: Request, service: Service, body: wire.Json, parsed: wire.Request, id: str | None
) -> _Judged:
    """Hears the audio in the request. Adds the notes to `body`."""
    settings, replayer = service.settings, request.app.state.replayer
    past = await asyncio.to_thread(history.read, parsed.messages, settings.policy, id)
    try:
        judge = HistoryJudge(replayer, await replayer.replay(past), past.keys[-1])
    except ModelError:
        service.metrics.audio_lost()
        raise
    body["messages"] = prompt(
        body["messages"], past, judge.saved.turns, settings.text_only_upstream, not service.shadow
    )
    return judge, past.call_id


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
