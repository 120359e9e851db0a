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


def client(url: str, key_variable: str, timeout: float, retries: int = 0) -> openai.OpenAI:
    """Never falls back on OPENAI_API_KEY, which would hand that key to whoever runs `url`."""
    return openai.OpenAI(base_url=url, api_key=key(key_variable), timeout=timeout, max_retries=retries)


def key(variable: str) -> str:
    return os.environ.get(variable) or "none"


def in_time(asker: openai.OpenAI, request: Callable[[], T]) -> T:
    """The client's time-out is for each read, so an endpoint that trickles could keep a caller for ever."""
    if asker.max_retries or not isinstance(asker.timeout, int | float):
        return request()  # whoever retries has no caller waiting
    answer = Future[T]()

    def ask() -> None:
        try:
            answer.set_result(request())
        except Exception as error:  # noqa: BLE001 - result() raises it
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    return answer.result(asker.timeout)


@contextmanager
def explained(who: str) -> Iterator[None]:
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
