"""OpenTelemetry spans. They cost next to nothing until the host installs an exporter, and hold no words."""

from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.context import Context

_tracer = trace.get_tracer("heedful")


@contextmanager
def span(name: str, parent: Context | None = None) -> Iterator[trace.Span]:
    """Of an error, only its kind is kept: its text may quote the caller."""
    with _tracer.start_as_current_span(
        f"heedful.{name}", parent, record_exception=False, set_status_on_exception=False
    ) as current:
        try:
            yield current
        except Exception as error:
            current.set_status(trace.StatusCode.ERROR, type(error).__name__)
            raise
