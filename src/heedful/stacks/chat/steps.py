"""Acting out one step of a history on a Call."""

import asyncio
import base64
import logging

from heedful.call import Call
from heedful.call.listener import MAX_TEXT
from heedful.errors import AudioError, DataError, ModelError
from heedful.guard.policy import Rule
from heedful.guard.question import digest
from heedful.records import Arguments, Turn
from heedful.stacks.chat.history import Asked, Ran, Spoke

logger = logging.getLogger("heedful")


def stand_in(rule: Rule, question: str) -> Arguments:
    """Arguments that are the same exactly when the questions are.

    A history keeps the question about a held call, but not its arguments. So the guard is given these
    in their place, for past calls and new ones alike.
    """
    return {rule.binds[0] if rule.binds else "question": digest(question)}


async def hear(call: Call, step: Spoke) -> Turn:
    """A fault ends the request. To go on without the turn would give a verdict that no replica shares."""
    if step.audio is None:
        return await call.aunheard(step.text[:MAX_TEXT])
    try:
        data = step.audio.rpartition(",")[2]  # some providers take a data URL
        audio = await asyncio.to_thread(base64.b64decode, data)
    except ValueError as error:
        raise DataError(f"messages.{step.message}: input_audio.data is not base64") from error
    try:
        return await call.ahear(audio, step.text or None)
    except (AudioError, DataError) as error:
        raise DataError(f"messages.{step.message}: {error}") from error
    except Exception as error:
        logger.exception("hearing failed in call %r", call.id)
        raise ModelError(f"messages.{step.message}: the hearing failed; try again") from error


async def ask(call: Call, step: Asked) -> None:
    arguments = stand_in(call.policy.tools[step.tool], step.question)
    if call.preview(step.tool, arguments).allowed:
        call.lost()  # we cannot see why it was asked, but it was, so it needs an answer
    await call.acheck(step.tool, arguments)


async def run(call: Call, step: Ran) -> None:
    arguments = stand_in(call.policy.tools[step.tool], step.question)
    # One that we would have held ran in shadow mode, or elsewhere, and nobody was asked anything.
    call.shadow = not call.preview(step.tool, arguments).allowed
    await call.acheck(step.tool, arguments)
    call.shadow = False
