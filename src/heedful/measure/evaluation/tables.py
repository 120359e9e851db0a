"""The tables of `heedful eval`."""

from collections import defaultdict
from collections.abc import Iterator

from rich.table import Table

from heedful.errors import one_line
from heedful.measure.evaluation.scores import Score
from heedful.report.tables import percent, table

_NAMES = {
    "accuracy": "unweighted accuracy",
    "calibration_error": "calibration error",
    "flagged": "{label}: any flag",
    "held": "{label}: held by {policy}",
    "holds_kept": "{label}: holds by {policy} that are kept",
    "cue_flagged": "{label}: flagged as {cue}",
    "sarcasm_auc": "sarcasm, area under the curve",
    "second_voice": "ordinary {turns}-turn calls with a second voice found",
    "ordinary_calls_held": "ordinary {turns}-turn calls held by {policy}",
    "ordinary_calls_ever_held": "ordinary {turns}-turn calls held by {policy} at any turn",
}
_LABELS_BY_GROUP = (None, "ordinary", "neutral", "fearful", "sob")


def score_tables(scores: list[Score]) -> Iterator[Table]:
    for corpus in dict.fromkeys(score.corpus for score in scores):
        own = [score for score in scores if score.corpus == corpus]
        conditions = list(dict.fromkeys(score.condition for score in own))
        rows: dict[str, dict[str, str]] = defaultdict(dict)
        for score in filter(_worth_a_row, own):
            rows[_name(score)][score.condition] = percent(score.value, (score.low, score.high))
        figures = table("", *conditions, title=f"{corpus or 'All clips'}, with 95% intervals over speakers")
        for name, cells in rows.items():
            figures.add_row(name, *(cells.get(condition, "") for condition in conditions))
        yield figures
        if first := next((score for score in own if score.confusion), None):
            yield _confusion(first)


def _worth_a_row(score: Score) -> bool:
    """The JSON has every figure; a table has to be readable."""
    if score.measure == "cue_flagged":
        return score.cue == "distress" and score.label in ("laugh", "cough")
    if score.group:
        return score.label in _LABELS_BY_GROUP and (
            score.measure != "held" or score.label in ("fearful", "sob")
        )
    if score.measure == "ordinary_calls_ever_held":
        return score.turns != 1
    return score.measure != "flagged" or score.label in ("ordinary", "neutral", "happy")


def _name(score: Score) -> str:
    name = _NAMES[score.measure].format_map(score.model_dump())
    after = f", after {score.calm_turns} calm turns" if score.calm_turns else ""
    return one_line(f"{score.group}, {name}" if score.group else name + after)


def _confusion(score: Score) -> Table:
    assert score.confusion
    heard = next(iter(score.confusion.values()))
    made = table(
        "label \\ heard", *heard, title=f"{score.corpus or 'All clips'}, {score.condition}: confusion"
    )
    for label, counts in score.confusion.items():
        made.add_row(label, *map(str, counts.values()))
    return made
