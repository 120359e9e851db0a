"""What the responder can look up. A source is one method."""

from typing import Protocol

from heedful.agent.knowledge.commonsense import Commonsense
from heedful.agent.knowledge.documents import Documents

__all__ = ["Commonsense", "Documents", "Source"]


class Source(Protocol):
    def look_up(self, words: str) -> list[str]:
        """A few short facts that bear on what the caller said; none if nothing does."""
