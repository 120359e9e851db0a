"""A client that waits, so that a busy machine fails no request."""

import httpx

http = httpx.Client(timeout=60, trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))
