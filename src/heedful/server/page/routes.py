"""The page's files and its socket. Both are for the page alone, and may change in any release."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from fastapi.responses import FileResponse, HTMLResponse
from jinja2 import Environment, PackageLoader
from pydantic import ValidationError

from heedful.errors import DataError, HeedfulError, explain
from heedful.records import CUES, Record
from heedful.server.access import KEY_SECONDS, scope_of
from heedful.server.page.scenes import SCENES
from heedful.server.page.visit import Mode, Visit
from heedful.server.service import CurrentService
from heedful.server.socket_call import send

router = APIRouter(include_in_schema=False)

IDLE_SECONDS = 900  # longer than for a call: a visitor may be waiting for the models to download

_STATIC = Path(__file__).parent / "static"
_OWN_FILES_ONLY = "default-src 'self'; img-src data:; frame-ancestors 'none'"
_MICROPHONE = 0  # the first byte of a binary message; anything else marks a whole file


class Hello(Record):
    key: str = ""
    scene: Literal["bank", "welfare", "signup"]


class Signal(Record):
    type: Literal["mode", "interrupt", "played", "quiet"]
    mode: Mode = "heedful"


@router.get("/")
def page() -> HTMLResponse:
    pages = Environment(loader=PackageLoader(__package__, "static"), autoescape=True)
    html = pages.get_template("index.html").render(scenes=SCENES, cues=CUES)
    return HTMLResponse(html, headers={"Content-Security-Policy": _OWN_FILES_ONLY})


@router.get("/page/{name}")
def asset(name: Literal["page.css", "page.js", "microphone.js"]) -> FileResponse:
    return FileResponse(_STATIC / name, media_type="text/css" if name.endswith("css") else "text/javascript")


@router.websocket("/page/talk")
async def talk(socket: WebSocket, service: CurrentService) -> None:
    await socket.accept()
    try:
        hello = Hello.model_validate_json(await _receive(socket, KEY_SECONDS))
        if scope_of(hello.key, service.settings):
            async with Visit(socket, service.settings, SCENES[hello.scene]) as visit:
                await _follow(socket, visit)
        else:
            await send(socket, "locked")
    except ValidationError as error:
        await send(socket, "error", message=explain(error))
    except HeedfulError as error:
        await send(socket, "error", message=str(error))
    except WebSocketDisconnect:
        return
    with suppress(WebSocketDisconnect, RuntimeError):
        await socket.close()


async def _follow(socket: WebSocket, visit: Visit) -> None:
    while True:
        message = await _receive(socket, IDLE_SECONDS)
        if isinstance(message, bytes):
            await (visit.listen if message[0] == _MICROPHONE else visit.hear_file)(message[1:])
        elif (signal := Signal.model_validate_json(message)).type == "mode":
            visit.shown = signal.mode
        elif signal.type == "quiet":
            await visit.fall_silent()
        else:
            {"interrupt": visit.interrupt, "played": visit.played}[signal.type]()


async def _receive(socket: WebSocket, seconds: float) -> bytes | str:
    try:
        frame = await asyncio.wait_for(socket.receive(), seconds)
    except TimeoutError:
        raise DataError(f"nothing arrived for {seconds:g} s") from None
    if frame["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    return frame.get("bytes") or frame.get("text") or ""
