import base64
import os
from pathlib import Path
from typing import Annotated

import typer

from heedful.call import Call
from heedful.call.hearer import Words
from heedful.cli import agent_options as options
from heedful.cli import platform_options as platforms
from heedful.cli.common import (
    POLICY_HELP,
    HearingOption,
    Host,
    Language,
    Port,
    Recogniser,
    checked_url,
    complain,
    language_code,
    needs_extra,
)
from heedful.errors import HeedfulError
from heedful.guard.language import load as load_language
from heedful.guard.policy import Policy
from heedful.hearing.words import DEFAULT_RECOGNISER, needs_fetching, require_language
from heedful.server.settings import VENDORS, Settings, http_url


def serve(
    policy: Annotated[str, typer.Option(help=POLICY_HELP)],
    port: Port = 8080,
    host: Host = "127.0.0.1",
    upstream: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Your LLM's OpenAI-compatible API, including its /v1. "
            "The server then acts as a proxy in front of it, and guards the LLM's tool calls.",
        ),
    ] = None,
    text_only: Annotated[
        bool,
        typer.Option("--text-only", help="Send the LLM at --upstream a transcript instead of the audio."),
    ] = False,
    words: Annotated[
        Words,
        typer.Option(
            help="Who transcribes the caller: this server (local), your code (host), or nobody (off)."
        ),
    ] = "local",
    shadow: Annotated[
        bool, typer.Option("--shadow", help="Let every tool run, and only log what would have been held.")
    ] = False,
    log: Annotated[
        Path | None, typer.Option(help="Append the decision on every tool call to this file.")
    ] = None,
    on_escalate: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="Send a POST to this URL whenever a call must be handed to a person."
        ),
    ] = None,
    state: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            envvar="HEEDFUL_STATE",
            help="Where to store the state of calls, so that it survives a restart: redis://HOST, or the "
            "path of an SQLite file. The default is a file in your user's state folder.",
        ),
    ] = None,
    advertise: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="The URL at which other servers with the same --state can reach this one. "
            "The default is the address that it listens on.",
        ),
    ] = None,
    drain_seconds: Annotated[
        float, typer.Option(min=0, help="How many seconds open calls may go on for after SIGTERM.")
    ] = Settings.drain_seconds,
    max_calls: Annotated[
        int, typer.Option(min=1, help="How many calls to take at once. Any more are refused.")
    ] = Settings.max_calls,
    llm: options.Llm = None,
    model: options.Model = None,
    speech: options.Speech = None,
    speech_model: options.SpeechModel = options.SPEECH_MODEL,
    voice: options.VoiceName = None,
    timeout: options.Timeout = options.TIMEOUT,
    language: Language = "en",
    recogniser: Recogniser = DEFAULT_RECOGNISER,
    hearing: HearingOption = "default",
    tools: platforms.Tools = None,
    events: platforms.Events = None,
    mcp: platforms.Mcp = None,
    allow_host: platforms.AllowHost = None,
    vapi_audio: platforms.VapiAudio = None,
    retell_api: platforms.RetellApi = None,
    public_url: platforms.PublicUrl = None,
    audiosocket: platforms.AudioSocket = None,
    audiosocket_host: platforms.AudioSocketHost = "127.0.0.1",
) -> None:
    """Run heedful as a server, which hears callers and decides whether each tool call may run.

    It has an HTTP and WebSocket API, and can stand in front of your LLM, tool server or MCP server.

    It also serves a demo page. --llm, --model, --speech and --voice affect only the agent on that page.
    """
    with needs_extra("server"):
        from heedful.server.app import create_server, listen
        from heedful.server.audiosocket import bind
    settings = Settings(
        policy=Policy.load(policy),
        words=words,
        recogniser=recogniser,
        language=language_code(language),
        hearing=hearing,
        shadow=shadow,
        log=log,
        escalate_url=on_escalate and checked_url(on_escalate, "--on-escalate"),
        upstream=upstream and checked_url(upstream.rstrip("/"), "--upstream"),
        text_only_upstream=text_only,
        providers=lambda: (
            options.make_llm(llm, model, timeout),
            options.make_voice(speech, speech_model, voice, timeout),
        ),
        key=os.environ.get("HEEDFUL_KEY") or None,
        upstream_key=os.environ.get("HEEDFUL_UPSTREAM_KEY") or None,
        call_key=os.environ.get("HEEDFUL_CALL_KEY") or None,
        webhook_secret=_webhook_secret(),
        policy_source=policy,
        state=state,
        advertise=advertise and checked_url(advertise.rstrip("/"), "--advertise"),
        tools_url=tools and platforms.tools_url(tools),
        events_url=events and checked_url(events, "--events"),
        mcp_url=mcp and checked_url(mcp, "--mcp"),
        retell_api=retell_api and checked_url(retell_api.rstrip("/"), "--retell-api"),
        allowed_hosts=tuple(map(platforms.allowed_host, allow_host or ())),
        vapi_audio=platforms.raw_format(vapi_audio) if vapi_audio else None,
        public_url=public_url and checked_url(public_url.rstrip("/"), "--public-url"),
        audiosocket=(audiosocket_host, audiosocket) if audiosocket else None,
        tools_key=os.environ.get("HEEDFUL_TOOLS_KEY") or None,
        vendor_secrets={
            name: secret for name in VENDORS if (secret := os.environ.get(f"HEEDFUL_{name.upper()}_SECRET"))
        },
        drain_seconds=drain_seconds,
        max_calls=max_calls,
    )
    # An unwritable log, a mistyped endpoint or a missing language should show now, not on the first caller.
    Call(settings.policy, words=words, language=settings.language, log=log)
    with needs_extra("agent"):
        if llm:
            options.make_llm(llm, model)
        elif model:
            from heedful.providers.embedded import require_size

            require_size(model)  # it is loaded when the page first needs it
        if speech:
            options.make_voice(speech, speech_model, voice)
    # Every size knows English, so a first download can go on while the page is already up.
    if words == "local" and not (settings.language == "en" and needs_fetching(recogniser)):
        require_language(recogniser, settings.language and load_language(settings.language).code)
    if settings.call_key and settings.call_key == settings.key:
        raise HeedfulError(
            "HEEDFUL_CALL_KEY must differ from HEEDFUL_KEY, or your agent could release escalated calls"
        )
    platforms.require_related_options(settings)
    if on_escalate and not settings.webhook_secret:
        complain("the requests to --on-escalate will be unsigned: to sign them, set HEEDFUL_WEBHOOK_SECRET")
    if settings.audiosocket:
        bind(*settings.audiosocket).close()  # a port that is taken would otherwise show as a traceback
    server, listener = create_server(settings), listen(host, port, settings)
    print(f"Listening on {http_url(host, listener.getsockname()[1])}", flush=True)
    server.run([listener])


def _webhook_secret() -> bytes | None:
    secret = os.environ.get("HEEDFUL_WEBHOOK_SECRET", "").strip().removeprefix("whsec_")
    try:
        return base64.b64decode(secret + "=" * (-len(secret) % 4), validate=True) or None
    except ValueError:
        raise HeedfulError(
            "HEEDFUL_WEBHOOK_SECRET must be base64, with or without whsec_ before it"
        ) from None
