"""Call between a client of OpenAI's Realtime protocol and its upstream. It knows no web framework."""

from heedful.stacks.realtime.ports import Closed, Host, Peer
from heedful.stacks.realtime.relay import Relay

__all__ = ["Closed", "Host", "Peer", "Relay"]
