"""`/v1/calls/ID/...`: for an agent that does not hold the call's socket. Any replica takes them."""

from typing import Annotated

import httpx
from fastapi import APIRouter, Depends, HTTPException, Request, Response

from heedful.call.resumable import ResumableCall
from heedful.errors import StoreError
from heedful.records import Answer, Turn, Verdict
from heedful.server import hosted
from heedful.server.access import PEER_HEADER
from heedful.server.locate import NOT_HEARD, PeerRequest, ask_elsewhere, heard_here
from heedful.server.messages import AgentSaid, Check, Facts, Language, Press, Signal, Transcript
from heedful.server.service import CurrentService, Service
from heedful.server.state.records import StoredCall, parsed
from heedful.server.state.saver import CallSaver
from heedful.server.state.store import Item
from heedful.stacks.platforms.webhook import Advice, Report

router = APIRouter(tags=["calls"], prefix="/v1/calls/{id}")


class Forwarded(Exception):
    """Another replica has answered."""

    def __init__(self, reply: httpx.Response) -> None:
        self.response = Response(
            reply.content, reply.status_code, media_type=reply.headers.get("content-type")
        )


async def _find(id: str, request: Request, service: Service) -> CallSaver | Item | None:
    """The call if it is heard here, or what is stored of it if it is heard nowhere."""
    if here := await heard_here(service, id):
        return here
    if PEER_HEADER in request.headers:
        raise HTTPException(421, "this replica no longer hears that call")
    action = request.scope["path"].rpartition("/")[2]
    found = await ask_elsewhere(service, id, PeerRequest(request.method, action, await request.body()))
    if isinstance(found, httpx.Response):
        raise Forwarded(found)
    return found


def _not_open(id: str) -> HTTPException:
    return HTTPException(404, f"no call with the id {id!r} is open")


async def _open_call(id: str, request: Request, service: CurrentService) -> ResumableCall:
    if not isinstance(found := await _find(id, request, service), CallSaver):
        raise _not_open(id)
    return found.call


OpenCall = Annotated[ResumableCall, Depends(_open_call)]


@router.post("/check")
async def check(id: str, wanted: Check, request: Request, service: CurrentService) -> Verdict:
    """May this tool run now? Treat any error as a hold."""
    try:
        found = await _find(id, request, service)
    except StoreError as error:
        return service.unheard_verdict(id, None, wanted.tool, str(error))
    if isinstance(found, CallSaver):
        return await service.check(found.call, wanted.tool, wanted.arguments, asked=wanted.asked)
    if not found or (stored := parsed(StoredCall, found)).ended:
        raise _not_open(id)
    return service.unheard_verdict(id, stored.summary.guard.escalation, wanted.tool, NOT_HEARD)


@router.post("/release", status_code=204)
async def release(id: str, request: Request, service: CurrentService) -> None:
    """A person has dealt with the escalation. The call need not be open."""
    found = await _find(id, request, service)
    if isinstance(found, CallSaver):
        found.call.release()
        await found.save()
    elif found and parsed(StoredCall, found).summary.guard.escalated:
        await service.take_up(found, release=True)
    elif await service.store.get("escalation", id):  # of the chat proxy, which stores no call
        await service.store.write(Item("escalation", id, None))
        service.note("released", id)
    else:
        raise _not_open(id)


@router.post("/report", include_in_schema=False)
async def report(reported: Report, call: OpenCall, service: CurrentService) -> Advice:
    """From the replica that a platform's request reached."""
    return await hosted.advise(service, call, reported)


@router.get("/turns")
async def turns(call: OpenCall) -> list[Turn]:
    """The turns of an open call so far. A Twilio call's id is its CallSid."""
    return call.turns


@router.post("/transcript", status_code=204)
async def transcript(words: Transcript, call: OpenCall) -> None:
    """The words of the turn in progress, or of the one just ended."""
    call.transcript(words.text)


@router.post("/agent_started", status_code=204)
async def agent_started(call: OpenCall) -> None:
    """The agent has begun to speak."""
    call.agent_started()


@router.post("/agent_said", status_code=204)
async def agent_said(said: AgentSaid, call: OpenCall) -> None:
    """What the agent really said, once the caller has heard it."""
    call.agent_said(said.text, said.interrupted)


@router.post("/press")
async def press(pressed: Press, call: OpenCall) -> dict[str, Answer | None]:
    """Keypad input. Gives the answer that it made to the open question, or null."""
    return {"answer": await call.apress(pressed.keys)}


@router.post("/signal", status_code=204)
async def signal(evidence: Signal, call: OpenCall) -> None:
    """The host's own evidence, under a name in the policy's signals."""
    call.signal(evidence.name, evidence.strength)


@router.post("/facts", status_code=204)
async def facts(known: Facts, call: OpenCall) -> None:
    """What the host knows, for the policy's conditions."""
    call.set_facts(**known.facts)


@router.post("/language", status_code=204)
async def language(spoken: Language, call: OpenCall) -> None:
    """The call goes on in this language."""
    call.language = spoken.language


@router.post("/asked", status_code=204)
async def asked(call: OpenCall) -> None:
    """The question has just been spoken."""
    call.asked()
