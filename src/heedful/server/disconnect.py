"""Cancelling the work for a client that has gone, so that it gives up its slot and its upstream request."""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send


async def until_client_leaves(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    body_read, gone, answered = asyncio.Event(), asyncio.Event(), False

    async def receiving() -> Message:
        if body_read.is_set():
            await gone.wait()
            return {"type": "http.disconnect"}
        message = await receive()
        if message["type"] == "http.disconnect":
            work.cancel()
            await asyncio.sleep(0)
        if not message.get("more_body"):
            body_read.set()
        return message

    async def sending(message: Message) -> None:
        nonlocal answered
        answered = message["type"] == "http.response.body" and not message.get("more_body")
        await send(message)

    async def watch() -> None:
        await body_read.wait()
        await receive()  # after the body, only a disconnect can come
        gone.set()
        while not answered and work.cancel():
            await asyncio.sleep(1)  # httpx can swallow a cancellation that comes just as it connects

    work, watcher = asyncio.ensure_future(app(scope, receiving, sending)), asyncio.create_task(watch())
    try:
        await asyncio.wait([work])
    finally:
        watcher.cancel()
        work.cancel()
    if not work.cancelled():
        work.result()
