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
    Language,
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
from heedful.server.settings import VENDORS, Settings


def serve(
    policy: Annotated[str, typer.Option(help=POLICY_HELP)],
    port: Annotated[
        int, typer.Option(min=0, max=65_535, help="The port to listen on. 0 takes any free one.")
    ] = 8080,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs HEEDFUL_KEY.")
    ] = "127.0.0.1",
    upstream: Annotated[
        str | None, typer.Option(metavar="URL", help="The LLM's API for the proxies, including its /v1.")
    ] = None,
    text_only: Annotated[
        bool, typer.Option("--text-only", help="Send that LLM the caller's words instead of audio.")
    ] = False,
    words: Annotated[
        Words,
        typer.Option(help="Who transcribes the caller: this server (local), your code (host), or nobody."),
    ] = "local",
    shadow: Annotated[
        bool, typer.Option("--shadow", help="Hold nothing, and only log what would have been held.")
    ] = False,
    log: Annotated[Path | None, typer.Option(help="Append every verdict to this file.")] = None,
    on_escalate: Annotated[str | None, typer.Option(metavar="URL", help="POST each escalation here.")] = None,
    state: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            envvar="HEEDFUL_STATE",
            help="Where calls are stored: redis://HOST, or a file for SQLite.",
        ),
    ] = None,
    advertise: Annotated[
        str | None, typer.Option(metavar="URL", help="Where the other replicas reach this one.")
    ] = None,
    drain_seconds: Annotated[
        float, typer.Option(min=0, help="After SIGTERM, how long open calls may go on.")
    ] = Settings.drain_seconds,
    max_calls: Annotated[
        int, typer.Option(min=1, help="The most calls to take at once.")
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
    """Serve the hearing and the guard: over HTTP and WebSocket, as a proxy or gateway, and as a page."""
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
        raise HeedfulError("HEEDFUL_CALL_KEY must differ from HEEDFUL_KEY, or it could release calls")
    platforms.require_whole(settings)
    if on_escalate and not settings.webhook_secret:
        complain("escalations are posted unsigned: set HEEDFUL_WEBHOOK_SECRET")
    if settings.audiosocket:
        bind(*settings.audiosocket).close()  # a port that is taken would otherwise show as a traceback
    server, listener = create_server(settings), listen(host, port, settings)
    name = f"[{host}]" if ":" in host else host
    print(f"Listening on http://{name}:{listener.getsockname()[1]}", flush=True)
    server.run([listener])


def _webhook_secret() -> bytes | None:
    secret = os.environ.get("HEEDFUL_WEBHOOK_SECRET", "").strip().removeprefix("whsec_")
    try:
        return base64.b64decode(secret + "=" * (-len(secret) % 4), validate=True) or None
    except ValueError:
        raise HeedfulError(
            "HEEDFUL_WEBHOOK_SECRET must be base64, with or without whsec_ before it"
        ) from None
