"""The page's files and its socket. Both are for the page alone, and may change in any release."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, HTTPException, WebSocket, WebSocketDisconnect
from fastapi.responses import FileResponse
from pydantic import ValidationError

from heedful.errors import DataError, HeedfulError, explain
from heedful.records import Record
from heedful.server.access import KEY_SECONDS, scope_of
from heedful.server.page import views
from heedful.server.page.clips import CLIPS
from heedful.server.page.scenes import scenes_for
from heedful.server.page.visit import Kind, Visit
from heedful.server.service import CurrentService
from heedful.server.settings import Settings
from heedful.server.socket_call import receive, send

router = APIRouter(include_in_schema=False)

IDLE_SECONDS = 900  # longer than for a call: a visitor may be waiting for the models to download

_STATIC = Path(__file__).parent / "static"
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript"}
_ASSETS = {file.name: file for file in _STATIC.iterdir() if file.suffix in _MEDIA_TYPES}
_OWN_FILES_ONLY = "default-src 'self'; img-src data:; frame-ancestors 'none'"
# The first byte of a binary message says what the rest is: live samples, or a file and its caller's channel.
_MICROPHONE, _CHANNELS = b"\0", {b"\2": 0, b"\3": 1}


class Hello(Record):
    key: str = ""
    scene: str = ""
    agent: Kind = "llm"


class Signal(Record):
    type: Literal["clip", "interrupt", "played", "quiet"]
    clip: str = ""
    index: int | None = None  # of the turn whose reply was played


@router.get("/")
def page() -> FileResponse:
    """Anyone may fetch it, so all that comes from the policy goes by the socket, after the key."""
    return FileResponse(_STATIC / "index.html", headers={"Content-Security-Policy": _OWN_FILES_ONLY})


@router.get("/page/{name}")
def asset(name: str) -> FileResponse:
    if not (file := _ASSETS.get(name)):
        raise HTTPException(404, "the page has no such file")
    return FileResponse(file, media_type=_MEDIA_TYPES[file.suffix], headers={"Cache-Control": "no-cache"})


@router.websocket("/page/talk")
async def talk(socket: WebSocket, service: CurrentService) -> None:
    await socket.accept()
    try:
        hello = Hello.model_validate_json(await receive(socket, KEY_SECONDS))
        if scope_of(hello.key, service.settings):
            await _visit(socket, service.settings, hello)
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


async def _visit(socket: WebSocket, settings: Settings, hello: Hello) -> None:
    """It ends when any part of it does, so that a call which cannot answer does not look alive."""
    scenes = scenes_for(settings.policy)
    name = hello.scene if hello.scene in scenes else next(iter(scenes))  # the policy may have been reloaded
    await send(socket, "setting", **views.setting(scenes, name))
    visit = Visit(socket, settings, scenes[name])
    parts = _follow(socket, visit), visit.answer_turns(hello.agent), visit.report_question()
    tasks = [asyncio.create_task(part) for part in parts]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        ended.pop().result()
    finally:
        visit.close()
        for task in tasks:
            task.cancel()


async def _follow(socket: WebSocket, visit: Visit) -> None:
    while True:
        message = await receive(socket, IDLE_SECONDS)
        if isinstance(message, str):
            await _obey(Signal.model_validate_json(message), visit)
        elif message[:1] == _MICROPHONE:
            await visit.listen(message[1:])
        else:
            await visit.hear_file(message[1:], _CHANNELS.get(message[:1]))


async def _obey(signal: Signal, visit: Visit) -> None:
    match signal.type:
        case "clip" if signal.clip in CLIPS:
            await visit.hear_clip(signal.clip)
        case "clip":
            raise DataError("there is no such clip")
        case "interrupt":
            visit.interrupt()
        case "played":
            visit.played(signal.index)
        case "quiet":
            await visit.fall_silent()
