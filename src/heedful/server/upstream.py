"""Where the proxies connect, and with which credentials."""

from opentelemetry import propagate
from starlette.requests import HTTPConnection
from websockets.asyncio.client import connect

from heedful.errors import HeedfulError
from heedful.server.service import Service

# By prefix. Any other header may be a credential for this server, or for a gateway in front of it.
_PASSED_ON = ("openai-", "user-agent", "idempotency-key", "x-client-request-id")
_KEYS = ("authorization", "api-key", "x-api-key")


class WithoutRedirects(connect):
    """A redirect could lead to a host that the operator has not named."""

    def process_redirect(self, exc: Exception) -> Exception:
        return exc


def upstream_url(service: Service, path: str) -> str:
    if service.settings.upstream is None:
        raise HeedfulError("this server has no upstream: start it with --upstream URL")
    return service.settings.upstream.rstrip("/") + path


def upstream_headers(service: Service, connection: HTTPConnection) -> dict[str, str]:
    """The client's own key goes upstream, unless what it sent is the key to this server."""
    settings = service.settings
    names = _PASSED_ON if settings.keyed or settings.upstream_key else _PASSED_ON + _KEYS
    headers = {name: value for name, value in connection.headers.items() if name.startswith(names)}
    if settings.upstream_key:
        headers["authorization"] = f"Bearer {settings.upstream_key}"
    propagate.inject(headers)
    return headers
