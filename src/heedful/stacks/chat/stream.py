"""A streamed reply. Text flows until a tool call begins; from then on it all waits for the verdict."""

from collections import defaultdict
from collections.abc import AsyncIterator

from heedful.stacks.chat.history import BREAK
from heedful.stacks.chat.judge import MARK, Judge, readable
from heedful.stacks.chat.wire import CALLS, REASONING, SIGNATURE, Json, Tool, with_calls_only_in

_IN_PIECES = ("name", "arguments", "input")


async def relay(chunks: AsyncIterator[Json], judge: Judge, withhold: bool) -> AsyncIterator[Json]:
    """With `withhold`, text waits too, since "Done!" cannot be taken back when the call after it is held."""
    waiting: list[Json] = []
    spoken: set[int] = set()
    async for received in chunks:
        choices, chunk = readable(received).choices or [], with_calls_only_in("delta", received)
        if chunk.get("error"):  # some gateways send the last fragment with it
            yield {key: value for key, value in chunk.items() if key != "choices"}
            return
        for piece in _pieces(chunk):
            piece.pop("message", None)  # some servers repeat the whole message so far, calls and all
        withhold = withhold or any(choice.delta and choice.delta.actions for choice in choices)
        if withhold:
            waiting.append(chunk)
        else:
            spoken |= {piece.get("index", 0) for piece in _pieces(chunk) if piece["delta"].get("content")}
            yield chunk

    by_choice: dict[int, list[Json]] = defaultdict(list)
    for chunk in waiting:
        for piece in _pieces(chunk):
            by_choice[piece.get("index", 0)].append(piece)
    wholes = [_whole(pieces) for pieces in by_choice.values()]
    for (index, pieces), whole, amended in zip(
        by_choice.items(), wholes, await judge.amend(wholes), strict=True
    ):
        if amended["message"]:
            _rewrite(pieces, amended, held=amended is not whole, spoken=index in spoken)
    for chunk in waiting:
        yield chunk


def _pieces(chunk: Json) -> list[Json]:
    pieces: list[Json] = chunk.get("choices") or []
    for piece in pieces:
        piece["delta"] = piece.get("delta") or {}
    return pieces


def _whole(pieces: list[Json]) -> Json:
    """One choice, as if it had not been streamed, with only its calls in the message."""
    calls: list[Json] = []
    latest: dict[int | None, Json] = {}  # by index
    message: Json = {}
    finish_reason = None
    for piece in pieces:
        for fragment in piece["delta"].get("tool_calls") or ():
            index = fragment.get("index")
            if index not in latest or _begins_another(latest[index], fragment):
                latest[index] = {}
                calls.append(latest[index])
            _join(latest[index], fragment)
        if fragment := piece["delta"].get("function_call"):
            _join(message.setdefault("function_call", {}), fragment)
        finish_reason = piece.get("finish_reason") or finish_reason
    if calls:
        message["tool_calls"] = calls
    if message and not finish_reason and _audio_ended(pieces):
        finish_reason = "tool_calls" if calls else "function_call"
    return {"message": message, "finish_reason": finish_reason}


def _audio_ended(pieces: list[Json]) -> bool:
    """OpenAI can end a spoken reply with no `finish_reason`, on a delta that holds only its expiry."""
    *_, last = filter(None, (_stated(piece["delta"]) for piece in pieces))
    return last.keys() == {"audio"} and _stated(last["audio"]).keys() == {"expires_at"}


def _stated(fields: object) -> Json:
    return {key: value for key, value in fields.items() if value} if isinstance(fields, dict) else {}


def _begins_another(call: Json, fragment: Json) -> bool:
    """Some servers give all calls one index, or none. A name then starts a call, unless its id repeats."""
    if not Tool.model_validate(fragment).action.tool or call.keys() == {SIGNATURE}:
        return False
    if fragment.get("id") and call.get("id"):
        return fragment["id"] != call["id"]
    return fragment.get("index") is None


def _join(whole: Json, fragment: Json) -> None:
    for key, value in fragment.items():
        so_far = whole.get(key)
        if key == "name" and value == so_far:  # some servers repeat it in every fragment
            continue
        if isinstance(so_far, dict) and isinstance(value, dict):
            _join(so_far, value)
        elif key in _IN_PIECES and isinstance(so_far, str) and isinstance(value, str):
            whole[key] += value
        elif not so_far:
            whole[key] = value


def _rewrite(pieces: list[Json], choice: Json, held: bool, spoken: bool) -> None:
    """The calls go out whole, in the last piece, so that no client can join them into something else."""
    message = choice["message"]
    needed = {"role", *(REASONING if message.keys() & CALLS else ())}
    for piece in pieces:
        piece["finish_reason"] = None
        kept = needed if held else piece["delta"].keys() - CALLS
        piece["delta"] = {key: value for key, value in piece["delta"].items() if key in kept}
        if held:
            piece["logprobs"] = None
    message.pop("role", None)  # the upstream has sent it, and clients would join the two
    for index, call in enumerate(message.get("tool_calls", ())):
        call["index"] = index
    if spoken and message.get("content"):
        message["content"] = BREAK + message["content"]
    pieces[-1]["delta"] |= message
    pieces[-1] |= {MARK: choice[MARK]} if MARK in choice else {}
    pieces[-1]["finish_reason"] = choice["finish_reason"]
