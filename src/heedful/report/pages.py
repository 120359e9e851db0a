"""What every page shares: its frame, its player, and how it writes times and counts."""

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def count(number: int, noun: str = "") -> str:
    """As in "1 call" and "2,000 calls"."""
    return f"{number:,} {noun}{'s' * (number != 1)}" if noun else f"{number:,}"


def render(package: str, template: str, sounds: dict[str, str], **values: object) -> str:
    """`sounds` are from `web_audio`. A click on an element plays the one that its `data-sound` names."""
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("heedful.report")])
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    pages.filters |= {"clock": clock, "count_of": count}
    return pages.get_template(template).render(sounds=sounds, **values)
