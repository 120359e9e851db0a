"""How the server is set up, and its limits."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from heedful.call.hearer import Hearing, Words
from heedful.guard.policy import Policy
from heedful.hearing.words import DEFAULT_RECOGNISER
from heedful.stacks.carriers.vapi import RawFormat

if TYPE_CHECKING:
    from heedful.providers.llm import LLM
    from heedful.providers.speech import Voice

VENDORS = ("vapi", "retell", "elevenlabs", "twilio", "plivo", "vonage")  # each has HEEDFUL_NAME_SECRET


@dataclass(frozen=True)
class Settings:
    policy: Policy
    words: Words = "local"  # for turns whose words the client does not supply
    recogniser: str = DEFAULT_RECOGNISER
    language: str | None = "en"
    hearing: Hearing = "default"
    shadow: bool = False  # at start-up
    log: Path | None = None
    escalate_url: str | None = None
    upstream: str | None = None  # includes /v1
    text_only_upstream: bool = False
    providers: "Callable[[], tuple[LLM, Voice]] | None" = None  # for the page's agent; called on first use
    policy_source: str | None = None  # to reload it from
    state: str | None = field(default=None, repr=False)  # by default, SQLite in the user's state folder
    advertise: str | None = None  # by default, the address that it listens on
    public_url: str | None = None  # as carriers reach this server; they sign the address that they dialled
    audiosocket: tuple[str, int] | None = None  # the host and port for Asterisk
    tools_url: str | None = None  # the user's tool server; may hold {tool}
    events_url: str | None = None  # for a platform's other webhooks
    mcp_url: str | None = None
    retell_api: str | None = None
    allowed_hosts: tuple[str, ...] = ()  # for the addresses in a platform's requests; "*.HOST" for subdomains
    vapi_audio: RawFormat | None = None  # of its listening socket
    key: str | None = field(default=None, repr=False)  # does everything
    call_key: str | None = field(default=None, repr=False)  # streams audio and asks for checks
    webhook_secret: bytes | None = field(default=None, repr=False)
    upstream_key: str | None = field(default=None, repr=False)
    tools_key: str | None = field(default=None, repr=False)  # for the tool server and the MCP server
    vendor_secrets: Mapping[str, str] = field(default_factory=dict, repr=False)  # by name, such as "twilio"

    max_calls: int = 128  # sockets and requests at once
    max_body_bytes: int = 64 * 2**20
    max_message_bytes: int = 16 * 2**20  # on a socket
    max_recording_seconds: float = 2 * 3600
    idle_seconds: float = 120
    drain_seconds: float = 60

    @property
    def keyed(self) -> bool:
        return bool(self.key or self.call_key)

    def allows(self, url: str, scheme: str) -> bool:
        """Only a plain address counts, so that no two parsers can find different hosts in it."""
        found = re.fullmatch(rf"{scheme}s?://([a-z0-9.-]+)(:[0-9]{{1,5}})?(/[!-~]*)?", url, re.I | re.A)
        names = (found[1].lower(), found[1].lower() + (found[2] or "")) if found else ()
        return any(
            name.endswith(host[1:]) if host.startswith("*.") else name == host
            for name in names
            for host in self.allowed_hosts
        )


def http_url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
