"""JSON by the history that led to it. The least recently used is dropped."""

from collections import OrderedDict

MAX_CHARACTERS = 64 * 2**20


class Cache:
    def __init__(self) -> None:
        self._saved: OrderedDict[bytes, str] = OrderedDict()  # least recently used first
        self._size = 0

    def longest(self, keys: list[bytes]) -> tuple[int, str | None]:
        """The last of these keys that is here: its position, and its JSON."""
        for position, key in reversed(list(enumerate(keys))):
            if key in self._saved:
                self._saved.move_to_end(key)
                return position, self._saved[key]
        return 0, None

    def put(self, key: bytes, saved: str) -> None:
        self._size += len(saved) - len(self._saved.pop(key, ""))
        self._saved[key] = saved
        while self._size > MAX_CHARACTERS:
            self._size -= len(self._saved.popitem(last=False)[1])
