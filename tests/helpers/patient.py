"""A server and a client that wait, so that a busy machine holds no calm caller and fails no request."""

import httpx
import support

from heedful import Policy

http = httpx.Client(timeout=60, trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))


def serving(policy="banking", **settings):
    return support.serving(Policy.load(policy).model_copy(update={"hearing_seconds": 60}), **settings)
