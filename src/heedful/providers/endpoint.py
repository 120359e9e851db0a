"""Talking to an OpenAI-compatible endpoint."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import openai

from heedful.errors import ProviderError


def client(url: str, key_variable: str, timeout: float, retries: int = 0) -> openai.OpenAI:
    """Never falls back on OPENAI_API_KEY, which would hand that key to whoever runs `url`."""
    return openai.OpenAI(base_url=url, api_key=key(key_variable), timeout=timeout, max_retries=retries)


def key(variable: str) -> str:
    return os.environ.get(variable) or "none"


@contextmanager
def explained(who: str) -> Iterator[None]:
    """An endpoint's own message is left out: some repeat the key."""
    try:
        yield
    except ProviderError:
        raise
    except openai.APITimeoutError as error:
        raise ProviderError(f"{who} timed out") from error
    except openai.APIConnectionError as error:
        raise ProviderError(f"{who} cannot be reached") from error
    except openai.APIStatusError as error:
        raise ProviderError(f"{who} answered with status {error.status_code}") from error
    except (openai.OpenAIError, ValueError, LookupError, AttributeError, TypeError) as error:
        raise ProviderError(f"{who} sent something that cannot be read") from error
