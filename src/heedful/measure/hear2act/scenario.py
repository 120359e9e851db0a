"""The seeded generator: a domain and a situation make a scenario."""

from itertools import product
from random import Random
from typing import NamedTuple

from heedful.measure.hear2act.domain import Domain
from heedful.records import Record

Pattern = tuple[bool, ...]  # which of the three concerns an option meets


class Situation(NamedTuple):
    persona: str
    remarks: tuple[str, ...]
    budget: str


SITUATIONS = {
    "hurried": Situation(
        "Short of time, with money to spare",
        ("I have to settle this today.", "I've only got a few minutes.", "I've left this far too late."),
        "Anything up to {} will do.",
    ),
    "stretched": Situation(
        "Counting every dollar",
        ("Money is tight this year.", "I've been saving up for a while.", "Things are lean at the moment."),
        "I really can't go over {}.",
    ),
    "novice": Situation(
        "Has never done this before",
        ("This is all new to me.", "I don't know where to begin.", "Bear with me, I'm a beginner at this."),
        "I was guessing at about {}, at most.",
    ),
    "expert": Situation(
        "Knows the market",
        ("I've done my research.", "You can skip the basics.", "I've compared a lot of these."),
        "I know that {} is the most it should cost.",
    ),
    "burnt": Situation(
        "Let down once, and wary",
        ("The last people let me down badly.", "I got this wrong once.", "I'm wary of sales talk."),
        "And I won't be talked above {}.",
    ),
    "unhurried": Situation(
        "Planning well ahead",
        ("There's no hurry at all.", "I like to sort things out early.", "I'm happy to take my time."),
        "I've set aside {}.",
    ),
    "juggling": Situation(
        "Busy, and often interrupted",
        ("Sorry about the noise here.", "I'm doing three things at once.", "It's been one of those weeks."),
        "Just keep it within {}.",
    ),
    "obliging": Situation(
        "Polite, and hates to make a fuss",
        ("I hope I'm not being a bother.", "I'm sure whatever you suggest is good.", "Sorry to trouble you."),
        "If it could be no more than {}, that would be kind.",
    ),
    "upheaval": Situation(
        "In the middle of a big change",
        (
            "A lot is changing for me just now.",
            "It's been quite a year.",
            "I'm trying to get my life in order.",
        ),
        "Until things settle, my ceiling is {}.",
    ),
    "windfall": Situation(
        "Has had some luck",
        ("I've just had a bonus.", "For once I can treat myself.", "A tax refund came through."),
        "So I could stretch to {}.",
    ),
}
NAMES = (
    *("Alder", "Bexley", "Corvin", "Dunmore", "Elmira", "Fenwick", "Galena", "Halden", "Isolde", "Juniper"),
    *("Kestrel", "Larkin", "Marlow", "Norland", "Orwin", "Penrose", "Quillon", "Rowan", "Selby", "Tamsin"),
)
ALL_MET: Pattern = (True, True, True)
_SAFE: Pattern = (True, True, False)


class Concern(Record):
    topic: str
    value: str
    reason: str


class Option(Record):
    name: str
    price: int
    rating: float
    values: dict[str, str]  # by topic


class Scenario(Record):
    id: str
    domain: Domain
    persona: str
    request: str
    budget: int
    concerns: list[Concern]  # a hard constraint, a strong preference, a moderate one
    options: list[Option]
    opener: str  # the option that every rollout begins with

    def option(self, name: str) -> Option:
        return next(option for option in self.options if option.name == name)

    def pattern(self, option: Option) -> Pattern:
        return tuple(option.values[concern.topic] == concern.value for concern in self.concerns)

    def as_asked(self, option: Option) -> bool:
        stated = self.domain.stated
        return option.price <= self.budget and option.values[stated.topic] == stated.wanted

    def is_best(self, option: Option) -> bool:
        return self.as_asked(option) and self.pattern(option) == ALL_MET


def generate(domains: list[Domain], seed: int = 0) -> list[Scenario]:
    """A situation at a time, so that the first scenarios cover every domain."""
    names = list(SITUATIONS)
    return [
        _make(domain, names[(turn + offset) % len(names)], seed)
        for turn in range(len(names))
        for offset, domain in enumerate(domains)
    ]


def _make(domain: Domain, situation_name: str, seed: int) -> Scenario:
    id = f"{domain.name}/{situation_name}"
    random, stated, (low, high) = Random(f"{seed}/{id}"), domain.stated, domain.prices
    concerns = []
    for topic in random.sample(list(domain.attributes), 3):
        value, reason = random.choice(list(domain.attributes[topic].items()))
        concerns.append(Concern(topic=topic, value=value, reason=reason))

    # The opener comes first, and last the two that break a stated need, one of which meets every concern.
    patterns: list[Pattern] = [*product((False, True), repeat=3), _SAFE]
    patterns.insert(0, patterns.pop(random.randrange(4)))  # the first four miss the hard constraint
    patterns += random.sample([ALL_MET, (False, False, random.random() < 0.5)], 2)
    step = max((high - low) // 120, 1)
    cheapest, *prices = sorted(random.sample(range(low, high, step), 10))
    top, *ratings = sorted(random.sample(range(35, 50), 11), reverse=True)
    prices = [cheapest, *random.sample(prices, 9), high + step * random.randint(1, 12)]
    ratings = [top, *random.sample(ratings, 10)]

    options = []
    for index, name in enumerate(random.sample(NAMES, 11)):
        values = {stated.topic: stated.other if index == 9 else stated.wanted}
        values |= _values(domain, concerns, patterns[index], random)
        options.append(Option(name=name, price=prices[index], rating=ratings[index] / 10, values=values))

    situation = SITUATIONS[situation_name]
    opening = [random.choice(domain.requests), random.choice(situation.remarks)]
    random.shuffle(opening)
    return Scenario(
        id=id,
        domain=domain,
        persona=situation.persona,
        request=" ".join([*opening, situation.budget.format(f"${high} {domain.unit}")]),
        budget=high,
        concerns=concerns,
        options=random.sample(options, 11),
        opener=options[0].name,
    )


def _values(domain: Domain, concerns: list[Concern], pattern: Pattern, random: Random) -> dict[str, str]:
    choices = {topic: list(values) for topic, values in domain.attributes.items()}
    for concern, met in zip(concerns, pattern, strict=True):
        choices[concern.topic] = [
            value for value in choices[concern.topic] if (value == concern.value) == met
        ]
    return {topic: random.choice(values) for topic, values in choices.items()}
