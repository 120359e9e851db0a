"""Health, metrics, and the shadow switch."""

from fastapi import APIRouter, HTTPException, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from heedful.records import Record
from heedful.server.service import CurrentService

router = APIRouter(tags=["operations"])


class Shadow(Record):
    shadow: bool


@router.get("/healthz")
async def health(service: CurrentService) -> dict[str, str]:
    """200 once the models are warm; 503, with the cause, until then."""
    if service.unready:
        raise HTTPException(503, service.unready)
    return {"status": "ready", "policy": service.settings.policy.id}


@router.get("/metrics")
async def metrics(service: CurrentService) -> Response:
    """In Prometheus's format."""
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/shadow")
async def get_shadow(service: CurrentService) -> Shadow:
    return Shadow(shadow=service.shadow)


@router.put("/v1/shadow")
async def set_shadow(wanted: Shadow, service: CurrentService) -> Shadow:
    """In shadow mode everything is allowed, and what would be held is logged. Open calls switch too."""
    service.shadow = wanted.shadow
    return wanted
