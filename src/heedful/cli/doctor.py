import os
from typing import Annotated, Literal

import typer

from heedful.cli.common import Json, checked_url, emit, needs_extra


def doctor(
    platform: Annotated[
        Literal["vapi", "retell", "elevenlabs", "mcp"],
        typer.Option(case_sensitive=False, help="The platform whose requests to imitate."),
    ],
    url: Annotated[str, typer.Option(help="The address of the server to test.")] = "http://127.0.0.1:8080",
    as_json: Json = False,
) -> None:
    """Test whether a running `heedful serve` is set up correctly for your platform.

    It plays a calm call and a frightened one, and reports what is wrong. None of your tools runs.

    Give it the same HEEDFUL_CALL_KEY and platform secret, such as HEEDFUL_VAPI_SECRET, as the server.
    """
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
