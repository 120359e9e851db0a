"""The options of `heedful serve` for carriers, hosted platforms and MCP."""

import re
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer

from heedful.cli.common import checked_url
from heedful.errors import HeedfulError
from heedful.records import check_rate
from heedful.server.settings import Settings
from heedful.stacks.carriers.vapi import RawFormat


def _option(help: str, metavar: str = "URL", **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Platforms and carriers", **more)


Tools = Annotated[str | None, _option("Your tool server. {tool} in the path stands for the tool's name.")]
Events = Annotated[str | None, _option("Pass the platform's other webhooks on to here.")]
Mcp = Annotated[str | None, _option("Your MCP server, over Streamable HTTP.")]
AllowHost = Annotated[
    list[str] | None, _option("Trust Vapi's addresses on this host, such as *.vapi.ai. Repeatable.", "HOST")
]
VapiAudio = Annotated[
    str | None, _option("The format of Vapi's listening socket, such as 16000,2,0.", "RATE,CHANNELS,CALLER")
]
RetellApi = Annotated[str | None, _option("Send Retell notes and lines: https://api.retellai.com.")]
PublicUrl = Annotated[str | None, _option("Where carriers reach this server, to check their signatures.")]
AudioSocket = Annotated[int | None, _option("Take Asterisk's AudioSocket here.", "PORT", min=1, max=65_535)]
AudioSocketHost = Annotated[str, _option("AudioSocket has no key, so use a private network.", "HOST")]


def tools_url(url: str) -> str:
    parts = urlsplit(checked_url(url, "--tools"))
    if "{" in parts.netloc:
        raise HeedfulError("in --tools, {tool} cannot be part of the host: a request must not choose that")
    return url


def allowed_host(host: str) -> str:
    if not re.fullmatch(
        r"(\*\.[a-z0-9-]+\.)?[a-z0-9][a-z0-9.-]*(:[0-9]{1,5})?", name := host.strip().lower()
    ):
        raise HeedfulError(f"--allow-host takes a host name, such as *.vapi.ai, and not {host!r}")
    return name


def raw_format(given: str) -> RawFormat:
    found = re.fullmatch(r"([0-9]{1,6}),([12]),([01])", given.replace(" ", ""))
    if not found or int(found[3]) >= int(found[2]):
        raise HeedfulError(
            "--vapi-audio takes the rate, the number of channels, and the caller's channel counted from 0, "
            "as in 16000,2,0"
        )
    return RawFormat(check_rate(int(found[1])), int(found[2]), int(found[3]))


def require_whole(settings: Settings) -> None:
    """Each of these would otherwise show only on the first real call."""
    secrets = settings.vendor_secrets
    if settings.retell_api and "retell" not in secrets:
        raise HeedfulError("--retell-api needs Retell's API key in HEEDFUL_RETELL_SECRET")
    if settings.vapi_audio and not settings.allowed_hosts:
        raise HeedfulError("--vapi-audio needs the listening socket's host: add --allow-host '*.vapi.ai'")
    for name in () if settings.public_url else sorted(secrets.keys() & {"twilio", "plivo"}):
        raise HeedfulError(f"HEEDFUL_{name.upper()}_SECRET needs --public-url, since the address is signed")
