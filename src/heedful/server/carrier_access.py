"""Whether a carrier's stream may come in: by its signature if we have that carrier's secret, or by a key."""

import base64
import hmac
import time
from urllib.parse import urlsplit

import jwt
from starlette.requests import HTTPConnection

from heedful.errors import DataError
from heedful.server.access import bearer, scope_of
from heedful.server.settings import Settings
from heedful.stacks.carriers.items import Start

TOKEN_SECONDS = 300  # how far from now Vonage's token may have been made

_TELNYX_TOKEN = "x-telnyx-streaming-auth-token"


def admit(socket: HTTPConnection, start: Start, settings: Settings) -> None:
    """Raises unless it may. Whatever it shows, a carrier can only stream."""
    signed = {"twilio": _twilio, "plivo": _plivo, "vonage": _vonage}.get(start.carrier)
    if signed and (secret := settings.vendor_secrets.get(start.carrier)):
        if not signed(socket, secret, settings):
            raise DataError(f"{start.carrier.title()}'s signature is missing or wrong")
        return
    keys = bearer(socket), socket.headers.get(_TELNYX_TOKEN, ""), str(start.parameters.get("key", ""))
    if not any(scope_of(key, settings) for key in keys):
        raise DataError("the server's key is missing or wrong")


def _twilio(socket: HTTPConnection, secret: str, settings: Settings) -> bool:
    """It signs the address alone, at times with a slash after it."""
    sha256 = "HMAC_SHA256" in socket.headers.get("x-twilio-webhooks-signature-settings", "").upper()
    texts = [f"wss://{address}{end}" for address in _addresses(socket, settings) for end in ("", "/")]
    given = socket.headers.get("x-twilio-signature", "")
    return _signs([given], texts, secret, "sha256" if sha256 else "sha1")


def _plivo(socket: HTTPConnection, secret: str, settings: Settings) -> bool:
    """Its SDK checks http://ADDRESS/websocket, and its users report other forms. Each names this server."""
    nonce = socket.headers.get("x-plivo-signature-v3-nonce", "")
    texts = [
        f"{scheme}://{address}{end}.{nonce}"
        for scheme in ("http", "https", "wss")
        for address in _addresses(socket, settings)
        for end in ("", "/websocket")
    ]
    given = socket.headers.get("x-plivo-signature-v3", "").split(",")  # one for each of the account's tokens
    return bool(nonce) and _signs(given, texts, secret, "sha256")


def _vonage(socket: HTTPConnection, secret: str, _: Settings) -> bool:
    try:
        claims = jwt.decode(bearer(socket), secret, ["HS256"], {"require": ["iat"]}, leeway=TOKEN_SECONDS)
    except jwt.PyJWTError:
        return False
    return time.time() - int(claims["iat"]) < TOKEN_SECONDS


def _addresses(socket: HTTPConnection, settings: Settings) -> list[str]:
    """What the carrier dialled, with and without the port. The Host header is the client's to choose."""
    if not settings.public_url:
        raise DataError("to check a signature, the server needs --public-url")
    url = urlsplit(settings.public_url)
    host, path = url.netloc.removesuffix(f":{url.port}"), url.path + socket.scope["path"]
    return [f"{host}{path}", f"{host}:{url.port or 443}{path}"]


def _signs(signatures: list[str], texts: list[str], secret: str, digest: str) -> bool:
    right = [base64.b64encode(hmac.digest(secret.encode(), text.encode(), digest)) for text in texts]
    return any(hmac.compare_digest(given.strip().encode(), each) for given in signatures for each in right)
