"""Talking to an OpenAI-compatible endpoint."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

import openai

from heedful.errors import ProviderError

T = TypeVar("T")


class Endpoint:
    """Never falls back on OPENAI_API_KEY, which would hand that key to whoever runs `url`."""

    def __init__(self, who: str, url: str, key_variable: str, timeout: float, retries: int) -> None:
        self._who, self.url = who, url
        self._client = openai.OpenAI(
            base_url=url, api_key=key(key_variable), timeout=timeout, max_retries=retries
        )
        # The client's time-out is for each read, so an endpoint that trickles could keep a caller for ever.
        self._deadline = None if retries else timeout  # whoever retries has no caller waiting

    def ask(self, request: Callable[[openai.OpenAI], T]) -> T:
        """Any failure, of the request or of reading its answer, is a ProviderError."""
        answer = Future[T]()

        def send() -> None:
            try:
                answer.set_result(request(self._client))
            except Exception as error:  # noqa: BLE001 - result() raises it
                answer.set_exception(error)

        threading.Thread(target=send, daemon=True).start()
        with _explained(self._who):
            return answer.result(self._deadline)


def key(variable: str) -> str:
    return os.environ.get(variable) or "none"


@contextmanager
def _explained(who: str) -> Iterator[None]:
    """An endpoint's own message is left out: some repeat the key."""
    try:
        yield
    except ProviderError:
        raise
    except (openai.APITimeoutError, TimeoutError) as error:
        raise ProviderError(f"{who} timed out") from error
    except openai.APIConnectionError as error:
        raise ProviderError(f"{who} cannot be reached") from error
    except openai.APIStatusError as error:
        raise ProviderError(f"{who} answered with status {error.status_code}") from error
    except (openai.OpenAIError, ValueError, LookupError, AttributeError, TypeError, RecursionError) as error:
        raise ProviderError(f"{who} sent something that cannot be read") from error
