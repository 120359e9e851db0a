"""What a server keeps outside its own memory, so that it outlives a crash and is shared by replicas."""

from pathlib import Path
from urllib.parse import urlsplit

from platformdirs import user_state_path

from heedful.errors import HeedfulError
from heedful.server.state.sqlite import Sqlite
from heedful.server.state.store import Store
from heedful.server.state.valkey import Valkey

_VALKEY = {"redis": "redis", "valkey": "redis", "rediss": "rediss", "valkeys": "rediss", "unix": "unix"}


def open_store(url: str | None) -> Store:
    """It connects on first use."""
    if url is None:
        return Sqlite(user_state_path("heedful") / "state.sqlite")
    scheme, _, rest = url.partition("://")
    if not rest or scheme.lower() == "sqlite":
        return Sqlite(Path(rest or url).expanduser())
    try:
        if scheme.lower() in _VALKEY and urlsplit(url).port != 0:
            return Valkey(f"{_VALKEY[scheme.lower()]}://{rest}")
    except ValueError:
        pass  # its text may quote a password
    raise HeedfulError("--state must be a file for SQLite, or a URL such as redis://HOST:6379")
