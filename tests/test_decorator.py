import asyncio
import inspect
from contextvars import ContextVar

import pytest
from support import AFRAID, CALM, joined, path

import heedful


def test_a_held_tool_does_not_run_until_the_caller_has_agreed_to_those_arguments():
    call, sent = heedful.Call("banking", words="off"), []

    @heedful.guarded(call)
    def approve_transfer(amount: int, to: str = "savings") -> str:
        """Send money."""
        sent.append(amount)
        return "sent"

    call.hear(path(AFRAID))
    assert "(amount 8400, to savings)" in approve_transfer(8400) and not sent
    call.hear(path(CALM))
    assert approve_transfer(to="savings", amount=8400) == "sent"
    assert approve_transfer(8400).startswith("Not done") and sent == [8400]
    assert approve_transfer.__doc__ == "Send money."
    assert list(inspect.signature(approve_transfer).parameters) == ["amount", "to"]


def test_parallel_async_tools_wait_for_their_own_callers_hearing(stalled):
    current = ContextVar("call")

    class Bank:
        @heedful.guarded(current.get, "approve_transfer", on_hold=lambda verdict: verdict.say)
        async def send(self, **details):
            return "sent"

    async def caller(clip):
        current.set(call := heedful.Call("banking", words="off"))
        hearing = call.afeed(joined(clip, clip))  # and still talking
        results = await asyncio.gather(Bank().send(amount=1), Bank().send(amount=1), hearing)
        return results[:2]

    async def both():
        stalled.clear()
        asyncio.get_running_loop().call_later(0.1, stalled.set)
        return await asyncio.gather(caller(CALM), caller(AFRAID))

    calm, afraid = asyncio.run(both())
    assert calm == ["sent", "sent"]
    assert all("(amount 1)" in line for line in afraid)


def test_a_name_that_the_policy_lacks_fails_at_once():
    with pytest.raises(heedful.PolicyError, match="does not guard 'wire'; it names approve_transfer"):
        heedful.guarded(heedful.Call("banking"), "wire")(lambda: None)
