"""The page's files and routes. They are for the page alone, and may change in any release."""

from pathlib import Path
from typing import Literal

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.exceptions import HTTPException

from heedful.errors import HeedfulError
from heedful.records import CUES, Record
from heedful.scan.marks import Label
from heedful.scan.review.desk import Desk, Moment, Progress
from heedful.server.access import Access, error_response
from heedful.server.settings import Settings

MAX_BODY_BYTES = 32_000  # a mark is little more than a file's name

_STATIC = Path(__file__).parent / "static"
_OWN_FILES_ONLY = "default-src 'self'; img-src data:; frame-ancestors 'none'"


class Marked(Record):
    file: str
    cue: Label


class Undone(Record):
    file: str
    start: float | None


def create_server(desk: Desk, settings: Settings) -> uvicorn.Server:
    app = FastAPI(openapi_url=None)
    app.add_middleware(Access, settings=settings)
    for kind in (HeedfulError, HTTPException):
        app.add_exception_handler(kind, _explain)

    # These three have the paths of the server's own page, which are those that need no key.
    @app.get("/")
    def page() -> HTMLResponse:
        loader = PackageLoader(__package__, "static")
        pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
        html = pages.get_template("index.html").render(cues=CUES)
        return HTMLResponse(html, headers={"Content-Security-Policy": _OWN_FILES_ONLY})

    @app.get("/page/{name}")
    def asset(name: Literal["page.css", "page.js"]) -> FileResponse:
        kind = "text/css" if name.endswith("css") else "text/javascript"
        return FileResponse(_STATIC / name, media_type=kind, headers={"Cache-Control": "no-cache"})

    @app.get("/progress")
    def progress() -> Progress:
        return desk.progress()

    @app.get("/moment")
    def moment(file: str, response: Response) -> Moment:
        response.headers["Cache-Control"] = "no-store"  # a caller's voice must not stay on the browser's disk
        return desk.moment(file)

    @app.post("/mark")
    def mark(marked: Marked) -> Progress:
        desk.mark(marked.file, marked.cue)
        return desk.progress()

    @app.post("/undo")
    def undo(undone: Undone) -> Progress:
        desk.undo(undone.file, undone.start)
        return desk.progress()

    # No access log: it would list the calls by name.
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=10))


def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return error_response(error.status_code, error.detail)
    return error_response(400, str(error))
