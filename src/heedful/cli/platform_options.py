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


Tools = Annotated[
    str | None,
    _option(
        "The server that runs your tools. A platform's tool calls are passed on to it unless they are held. "
        "In the path, {tool} stands for the tool's name."
    ),
]
Events = Annotated[
    str | None, _option("Pass on the platform's other webhooks, such as transcripts, to this URL.")
]
Mcp = Annotated[
    str | None, _option("Your MCP server, whose tools heedful then guards. It must use Streamable HTTP.")
]
AllowHost = Annotated[
    list[str] | None,
    _option(
        "Let heedful connect to the URLs in Vapi's requests if they are on this host, such as *.vapi.ai. "
        "Repeatable.",
        "HOST",
    ),
]
VapiAudio = Annotated[
    str | None,
    _option(
        "Take each call's audio from Vapi. Give its sample rate, its number of channels, "
        "and the caller's channel counted from 0, as in 16000,2,0.",
        "FORMAT",
    ),
]
RetellApi = Annotated[
    str | None,
    _option(
        "Retell's API, usually https://api.retellai.com. With it, heedful tells your LLM how the caller "
        "sounds, and prompts the agent when a caller stays silent."
    ),
]
PublicUrl = Annotated[
    str | None,
    _option("The URL at which telephone carriers reach this server. It is used to check their signatures."),
]
AudioSocket = Annotated[
    int | None, _option("Accept calls from Asterisk's AudioSocket on this port.", "PORT", min=1, max=65_535)
]
AudioSocketHost = Annotated[
    str,
    _option(
        "The address on which --audiosocket listens. It has no authentication, so use a private network.",
        "HOST",
    ),
]


def tools_url(url: str) -> str:
    parts = urlsplit(checked_url(url, "--tools"))
    if "{" in parts.netloc:
        raise HeedfulError(
            "in --tools, {tool} must not be in the host name, or a request could choose the host"
        )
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


def require_related_options(settings: Settings) -> None:
    """Each of these would otherwise show only on the first real call."""
    secrets = settings.vendor_secrets
    if settings.retell_api and "retell" not in secrets:
        raise HeedfulError("--retell-api needs Retell's API key in HEEDFUL_RETELL_SECRET")
    if settings.vapi_audio and not settings.allowed_hosts:
        raise HeedfulError("--vapi-audio needs permission to connect to Vapi: add --allow-host '*.vapi.ai'")
    if not settings.public_url and (carriers := secrets.keys() & {"twilio", "plivo"}):
        raise HeedfulError(
            f"HEEDFUL_{min(carriers).upper()}_SECRET needs --public-url, because that carrier signs the URL"
        )
