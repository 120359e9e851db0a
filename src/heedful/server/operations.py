"""Health, metrics, the shadow switch, open escalations, and reloading the policy."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from heedful.records import Record
from heedful.server.admission import DRAINING
from heedful.server.service import CurrentService
from heedful.server.state.records import Escalation, Unreadable, parsed
from heedful.server.wiring import Wiring

router = APIRouter(tags=["operations"])

_FAR_FUTURE = 1e12


class Shadow(Record):
    shadow: bool


class OpenEscalation(Escalation):
    delivered: bool | None  # None if this server has no webhook


@router.get("/livez")
async def alive() -> dict[str, str]:
    """200 while the process answers. Restart it only if this fails."""
    return {"status": "alive"}


@router.get("/readyz")
async def ready(service: CurrentService) -> dict[str, str]:
    """200 while it takes new calls: the models are warm, and it is not shutting down."""
    if service.unready or service.capacity.draining:
        raise HTTPException(503, service.unready or DRAINING)
    return {"status": "ready", "policy": service.settings.policy.id}


@router.get("/healthz")
async def health(service: CurrentService) -> dict[str, str]:
    """200 if it is ready, and the store and the log work; otherwise 503, with the causes."""
    if faults := await service.faults():
        raise HTTPException(503, "; ".join(faults))
    return await ready(service)


@router.get("/v1/wiring", include_in_schema=False)
async def set_up(service: CurrentService) -> Wiring:
    """For `heedful doctor`."""
    await service.refresh()
    return await Wiring.of(service.settings, service.shadow)


@router.get("/metrics")
async def metrics(service: CurrentService) -> Response:
    """In Prometheus's format."""
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/shadow")
async def get_shadow(service: CurrentService) -> Shadow:
    await service.refresh()
    return Shadow(shadow=service.shadow)


@router.put("/v1/shadow")
async def set_shadow(wanted: Shadow, service: CurrentService) -> Shadow:
    """In shadow mode everything is allowed, and what would be held is logged. It switches every replica."""
    await service.switch.set(wanted.shadow)
    return wanted


@router.get("/v1/escalations")
async def escalations(
    service: CurrentService, limit: Annotated[int, Query(ge=1, le=10_000)] = 1000
) -> list[OpenEscalation]:
    """Those of every replica whose call has not been released, oldest first."""
    store, posts = service.store, bool(service.settings.escalate_url)
    waiting = {item.id for item in await store.due("delivery", _FAR_FUTURE, 10_000)}
    listed = []
    for item in await store.due("escalation", _FAR_FUTURE, limit):
        with suppress(Unreadable):  # a later release's, which its own replicas list
            each = parsed(Escalation, item)
            listed.append(OpenEscalation(**dict(each), delivered=each.id not in waiting if posts else None))
    return listed


@router.post("/v1/policy/reload")
async def reload(service: CurrentService) -> dict[str, str]:
    """This replica reads its policy again, for new calls. A bad one is refused, and the old one stays."""
    return {"policy": service.reload().id}
