"""A call whose agent runs elsewhere: its audio is on one of our sockets, and requests report the rest."""

import asyncio
import logging
from collections.abc import Sequence

import httpx

from heedful.call.resumable import ResumableCall
from heedful.errors import StoreError
from heedful.guard.reasons import UNCLEAR
from heedful.records import Verdict
from heedful.server.locate import NOT_HEARD, PeerRequest, ask_elsewhere, heard_here
from heedful.server.service import Service
from heedful.server.state.records import StoredCall, parsed
from heedful.stacks.gate import instruction
from heedful.stacks.platforms import retell, vapi
from heedful.stacks.platforms.webhook import Advice, Control, Report

CONTROL_SECONDS = 5

logger = logging.getLogger("heedful")


async def consult(service: Service, ids: Sequence[str], report: Report) -> Advice:
    """Reports to the first of these calls that is being heard. If none is, its guarded tools are held."""
    reason, escalation = NOT_HEARD, None
    for id in ids:
        if saver := await heard_here(service, id):
            return await advise(service, saver.call, report)
    try:
        for id in ids:
            found = await ask_elsewhere(
                service, id, PeerRequest("POST", "report", report.model_dump_json().encode())
            )
            if isinstance(found, httpx.Response):
                if not found.is_success:
                    raise StoreError(f"the replica that hears this call answered {found.status_code}")
                return Advice.model_validate_json(found.content)
            if found and escalation is None:
                escalation = parsed(StoredCall, found).summary.guard.escalation
    except StoreError as error:
        reason = str(error)
    return unheard(service, ids, report, reason, escalation)


def unheard(
    service: Service, ids: Sequence[str], report: Report, reason: str, escalation: Verdict | None = None
) -> Advice:
    id = next(iter(ids), "unnamed")
    if report.calls:
        logger.warning("call %r: %s, so its guarded tools are held", id, reason)
    verdicts = [service.unheard_verdict(id, escalation, each.tool, reason) for each in report.calls]
    return Advice(heard=False, verdicts=verdicts)


async def advise(service: Service, call: ResumableCall, report: Report) -> Advice:
    control = _Control(service, report.control) if report.control else None
    if control and control.url:
        call.speak_with(control.say)
    if report.calls or report.wants == "note":
        call.before_check()  # so that the transcript finds all the audio
    following = asyncio.ensure_future(call.follow(report.utterances, report.whole, report.final))
    try:
        if report.calls:  # each check waits for the transcript, which is ahead of it in the call's queue
            verdicts = [await service.check(call, c.tool, c.arguments, asked=False) for c in report.calls]
            if not all(verdicts):
                call.take_line()  # it is in the verdicts
            return Advice(verdicts=verdicts, note=call.take_note())
        await asyncio.wait([following], timeout=call.policy.hearing_seconds)
    finally:
        service.in_background(following)
    if report.wants == "note":
        holds = call.asking or not all(call.preview(tool) for tool in report.offered)
        return Advice(note=call.take_note(), might_hold=holds or call.escalation is not None)
    if report.wants == "line":
        line, standing = call.take_line(), call.escalation
        asking = Verdict(decision="check", tool="", reason=UNCLEAR, say=line)
        return Advice(line=(asking if standing is None else standing) if line else None)
    if control and control.url:
        if note := call.take_note():
            control.note(note)
        if call.escalation is not None and (line := call.take_line()):
            control.say(line)
    return Advice()


class _Control:
    """Gives a platform a line to speak, or a note for its LLM. Nothing waits for it."""

    def __init__(self, service: Service, control: Control) -> None:
        self._service, self._loop, settings = service, asyncio.get_running_loop(), service.settings
        self._is_vapi, self._method, self._headers, self.url = control.platform == "vapi", "POST", {}, ""
        if self._is_vapi:
            self.url = control.address if settings.allows(control.address, "http") else ""
        elif settings.retell_api:
            self._method, self.url = "PATCH", f"{settings.retell_api}/v2/update-live-call/{control.address}"
            self._headers = {"authorization": f"Bearer {settings.vendor_secrets.get('retell', '')}"}

    def say(self, line: str) -> None:
        """From any thread."""
        body = vapi.saying(line) if self._is_vapi else retell.noting(instruction(line), speak=True)
        self._loop.call_soon_threadsafe(lambda: self._service.in_background(self._send(body)))

    def note(self, note: str) -> None:
        self._service.in_background(self._send((vapi if self._is_vapi else retell).noting(note)))

    async def _send(self, body: object) -> None:
        try:
            reply = await self._service.http.request(
                self._method, self.url, json=body, headers=self._headers, timeout=CONTROL_SECONDS
            )
            fault = "" if reply.is_success else f"status {reply.status_code}"
        except httpx.HTTPError as error:
            fault = type(error).__name__  # its text holds the URL, which controls the call
        if fault:
            logger.warning("the platform did not take a line or a note (%s)", fault)
