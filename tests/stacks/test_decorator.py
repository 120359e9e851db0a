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


def binding(*names):
    policy = heedful.Policy(tools={"send": {"cues": ["fear"], "binds": list(names)}})
    return heedful.Call(policy, words="off")


def test_a_binding_argument_that_the_function_lacks_fails_as_soon_as_the_policy_is_known():
    def send(amount): ...

    call, message = binding("amount", "ammount"), "binds ammount, which 'send' does not take; it takes amount"
    with pytest.raises(heedful.PolicyError, match=message):
        heedful.guarded(call)(send)
    with pytest.raises(heedful.PolicyError, match=message):
        heedful.guarded(lambda: call)(send)(1)
    heedful.guarded(call, "send")(lambda **details: None)


def test_a_frameworks_context_is_not_put_to_the_caller_but_an_argument_of_that_name_is():
    def send(tool_context, context): ...

    unbound = heedful.guarded(heedful.Call("banking"), "approve_transfer")(send)
    assert "(context rent)" in unbound(object(), "rent")
    assert "(context rent)" in heedful.guarded(binding("context"))(send)(object(), ["rent"])


def test_a_bare_decorator_and_unparsed_arguments_are_explained():
    with pytest.raises(TypeError, match=r"guarded\(call\)"):
        heedful.guarded(lambda amount: amount)
    with pytest.raises(heedful.DataError, match="must be a dict, not str"):
        heedful.Call("banking").check("approve_transfer", '{"amount": 1}')
