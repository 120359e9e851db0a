"""Figures as tables for a terminal."""

from collections.abc import Sequence

from rich import box
from rich.table import Table

from heedful.errors import one_line


def table(*columns: str, title: str = "") -> Table:
    """The first column holds names, and the rest figures."""
    made = Table(title=one_line(title) or None, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD)
    for index, column in enumerate(columns):
        made.add_column(column, justify="right" if index else "left")
    return made


def percent(value: float, interval: Sequence[float], digits: int = 1) -> str:
    low, high = (round(100 * end) for end in interval)
    return f"{value:.{digits}%} ({low}{' to ' if low < 0 else '-'}{high})"
