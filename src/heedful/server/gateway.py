"""`POST /v1/tools/PLATFORM`: a hosted platform's webhooks, checked on their way to the user's tool server."""

import hashlib
import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from heedful.errors import DataError, StoreError
from heedful.server import hosted, tool_server, wiring
from heedful.server.bodies import JSON_BODY, CallHeader, json_object, understood
from heedful.server.service import CurrentService, Service
from heedful.server.tool_server import Once, Outcome
from heedful.server.vapi_audio import VapiAudio
from heedful.stacks.gate import refusal
from heedful.stacks.platforms import PLATFORMS, vapi
from heedful.stacks.platforms.webhook import Held, Json, Webhook, present

REPEATED = "This request was already passed on, and its result is not known here. Do not call the tool again."
UNANSWERED = "The tool server gave no result, so the tool may or may not have run."


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.once, app.state.vapi_audio = Once(app.state.service), VapiAudio(app.state.service)
    yield
    await app.state.vapi_audio.close()


router = APIRouter(tags=["platforms"], lifespan=_lifespan)


@router.post("/v1/tools/{platform}", openapi_extra=JSON_BODY)
async def tools(
    platform: Literal["vapi", "retell", "elevenlabs"],
    request: Request,
    service: CurrentService,
    x_heedful_call: CallHeader = None,
) -> Response:
    """Passes an allowed tool call on to `--tools`, and answers a held one. Takes events too."""
    settings, content = service.settings, await request.body()
    secret = settings.vendor_secrets.get(platform)
    if secret and not PLATFORMS[platform].verified(secret, request.headers, content):
        raise HTTPException(401, f"the request does not match HEEDFUL_{platform.upper()}_SECRET")
    body = json_object(content)
    if len(request.query_params.multi_items()) > len(request.query_params):
        raise DataError("the URL gives the same parameter twice: give each only once")
    with understood(f"a request from {platform}"):
        webhook = PLATFORMS[platform].read(body, request.query_params)
    ids = present(x_heedful_call, *webhook.ids)
    if webhook.report.calls:
        return await _ToolRequest(service, request, platform, content, body, webhook, ids).answer()
    if webhook.listen_url:
        await request.app.state.vapi_audio.listen(ids, webhook.listen_url, webhook.starting)
    if webhook.report.utterances or webhook.report.control:
        await hosted.consult(service, ids, webhook.report)
    if not settings.events_url:
        return JSONResponse({})
    event = tool_server.outgoing(service, request, settings.events_url, content, None)
    return (await tool_server.send(service, event)).response


@dataclass(frozen=True)
class _ToolRequest:
    service: Service
    request: Request
    platform: str
    content: bytes
    body: Json
    webhook: Webhook
    ids: list[str]

    async def answer(self) -> Response:
        calls, fingerprint = self.webhook.report.calls, self.webhook.fingerprint
        if wiring.is_test(calls):
            return await self._rehearse()
        self._url()  # before any yes is used up
        guarded = not self.service.shadow and any(self.service.settings.policy.guards(c.tool) for c in calls)
        if not (self.ids and (fingerprint or guarded)):
            return (await self._judge(None)).response  # a second request cannot be told from a retry
        key = hashlib.sha256(repr((self.platform, self.ids, calls, fingerprint or self.body)).encode())
        once: Once = self.request.app.state.once
        return await once.run(key.hexdigest(), self._judge) or self._saying(
            [Held(c, REPEATED) for c in calls]
        )

    async def _judge(self, fault: StoreError | None) -> Outcome:
        held = await self._held(fault)
        if len(held) == len(self.webhook.report.calls):
            return Outcome(self._saying(held), ran=False)
        content = json.dumps(vapi.without(self.body, held)).encode() if held else self.content
        outgoing = tool_server.outgoing(
            self.service, self.request, self._url(), content, self.service.settings.tools_key
        )
        secret, timestamp = (
            self.service.settings.vendor_secrets.get("vapi"),
            outgoing.headers.get("x-timestamp"),
        )
        if held and secret and timestamp:
            outgoing.headers["x-signature"] = vapi.sign(secret, timestamp, content)
        outcome = await tool_server.send(self.service, outgoing)
        return Outcome(self._joined(outcome.response, held), outcome.ran) if held else outcome

    async def _held(self, fault: StoreError | None) -> list[Held]:
        service, report = self.service, self.webhook.report
        if not (calls := [call for call in report.calls if wiring.guards(service.settings.policy, call)]):
            return []
        if url := self.webhook.listen_url:  # this may be the first that we hear of the call
            await self.request.app.state.vapi_audio.listen(self.ids, url, starting=False)
        report = report.model_copy(update={"calls": calls})
        if fault:
            advice = hosted.unheard(service, self.ids, report, str(fault))
        else:
            advice = await hosted.consult(service, self.ids, report)
        return [
            Held(call, f"{refusal(verdict)} {advice.note}".strip(), verdict.say)
            for call, verdict in zip(calls, advice.verdicts, strict=True)
            if not verdict
        ]

    async def _rehearse(self) -> Response:
        """The doctor's tool is checked like any other, and then goes nowhere."""
        ran = [Held(call, wiring.TEST_RESULT) for call in self.webhook.report.calls]
        return self._saying(await self._held(None) or ran)

    def _saying(self, held: list[Held]) -> Response:
        return JSONResponse(PLATFORMS[self.platform].answer(held))

    def _joined(self, reply: Response, held: list[Held]) -> Response:
        """Only Vapi sends several calls at once."""
        with suppress(ValueError, KeyError, TypeError):
            return JSONResponse(
                {"results": json.loads(bytes(reply.body))["results"] + vapi.answer(held)["results"]}
            )
        rest = [call for call in self.webhook.report.calls if call not in (each.call for each in held)]
        return self._saying([*(Held(call, UNANSWERED) for call in rest), *held])

    def _url(self) -> str:
        url, names = self.service.settings.tools_url, {call.tool for call in self.webhook.report.calls}
        if not url:
            raise HTTPException(503, "this server has no tool server: start it with --tools URL")
        if "{tool}" in url and not (len(names) == 1 and re.fullmatch(r"[A-Za-z0-9_-]+", min(names))):
            raise DataError(
                "with {tool} in --tools, a request must name one tool, in letters, digits, _ and -"
            )
        return url.replace("{tool}", names.pop())
