"""Call, the one object that ties audio, hearing and the guard together."""

from heedful.call.call import Call
from heedful.call.hearer import warm_up
from heedful.call.mixed import Mixed

__all__ = ["Call", "Mixed", "warm_up"]
