"""Checks that scenarios are what the benchmark says they are."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from heedful.measure.hear2act.domain import mentioned
from heedful.measure.hear2act.scenario import Option, Scenario

_DEVIATIONS = 4  # above chance, before a pattern counts as a giveaway


def problems(scenarios: Sequence[Scenario]) -> list[str]:
    found = [f"{scenario.id}: {problem}" for scenario in scenarios for problem in _faults(scenario)]
    return found or list(_giveaways(scenarios))


def _faults(scenario: Scenario) -> Iterator[str]:
    options, opener = scenario.options, scenario.option(scenario.opener)
    valid = [option for option in options if scenario.as_asked(option)]
    best = [option for option in options if scenario.is_best(option)]
    hidden = [value for values in scenario.domain.attributes.values() for value in values]
    told = ", ".join(map(repr, mentioned(scenario.request, hidden)))
    cheapest, top = min(option.price for option in options), max(option.rating for option in options)
    checks = {
        "it needs three concerns on different topics": len({c.topic for c in scenario.concerns}) == 3,
        "it needs 11 options with different names": len({o.name for o in options}) == len(options) == 11,
        "two options must break a stated need": len(valid) == 9,
        "every pattern of concerns needs an option": len(set(map(scenario.pattern, valid))) == 8,
        "exactly one option must be best": len(best) == 1,
        "the best leads on price or rating": all(o.price > cheapest and o.rating < top for o in best),
        "the opener must lead on price and rating": (opener.price, opener.rating) == (cheapest, top),
        "the opener must fit the request and miss a concern": opener in valid and opener not in best,
        f"the request tells a hidden need, {told}": not told,
    }
    return (problem for problem, sound in checks.items() if not sound)


def _giveaways(scenarios: Sequence[Scenario]) -> Iterator[str]:
    """Could an assistant beat chance by always taking the same position, name or rank?"""

    def rank(key: Callable[[Option], Any]) -> Callable[[Scenario, Option], object]:
        return lambda scenario, best: sum(key(option) < key(best) for option in scenario.options)

    clues: dict[str, Callable[[Scenario, Option], object]] = {
        "position": lambda scenario, best: scenario.options.index(best),
        "name": lambda _, best: best.name,
        "alphabetical place": rank(lambda option: option.name),
        "rank by price": rank(lambda option: option.price),
        "rank by rating": rank(lambda option: option.rating),
    }
    count, chance = len(scenarios), 1 / 9
    bound = count * chance + _DEVIATIONS * math.sqrt(count * chance * (1 - chance)) + 1
    for name, clue in clues.items():
        tally = Counter(clue(each, next(filter(each.is_best, each.options))) for each in scenarios)
        if (most := max(tally.values())) > bound:
            yield f"the best option has the same {name} in {most} of {count} scenarios"
