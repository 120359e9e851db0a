import os
from typing import Annotated, Literal

import typer

from heedful.cli.common import Json, checked_url, emit, needs_extra


def doctor(
    platform: Annotated[
        Literal["vapi", "retell", "elevenlabs", "mcp"],
        typer.Option(case_sensitive=False, help="Whose requests to imitate."),
    ],
    url: Annotated[str, typer.Option(help="Of the running server.")] = "http://127.0.0.1:8080",
    as_json: Json = False,
) -> None:
    """Play a calm and a frightened call through a running server, and say what is miswired. No tool runs."""
    with needs_extra("server"):
        from heedful.measure.doctor.examine import Target, examine
    key = os.environ.get("HEEDFUL_CALL_KEY") or os.environ.get("HEEDFUL_KEY")
    secret = os.environ.get(f"HEEDFUL_{platform.upper()}_SECRET")
    faulty = False
    for finding in examine(Target(checked_url(url.rstrip("/"), "--url"), platform, key, secret)):
        faulty |= finding.level == "fault"
        if as_json:
            emit(finding.model_dump())
        else:
            print(f"{finding.level:8} {finding.text}", flush=True)
    raise typer.Exit(int(faulty))
