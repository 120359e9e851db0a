"""The plots of `heedful eval`."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from heedful.measure.evaluation.scores import Score


def write_plots(scores: list[Score], folder: Path) -> None:
    overall = [score for score in scores if not score.group and not score.calm_turns]
    with rc_context({"text.parse_math": False}):  # corpus names are the user's text
        for name, draw in (("confusion", _confusion), ("calibration", _calibration), ("holds", _holds)):
            if figure := draw(overall):
                figure.savefig(folder / f"{name}.png", dpi=110)


def _grid(rows: int, columns: int, width: float = 3.8, height: float = 3.6) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).ravel())


def _each(field: str, scores: list[Score]) -> list[str]:
    return list(dict.fromkeys(getattr(score, field) for score in scores))


def _confusion(scores: list[Score]) -> Figure | None:
    if not (shown := [score for score in scores if score.confusion]):
        return None
    corpora, conditions = _each("corpus", shown), _each("condition", shown)
    figure, panels = _grid(len(corpora), len(conditions))
    for axes in panels:
        axes.set_axis_off()  # a corpus may lack the clips that a condition needs
    for score in shown:
        assert score.confusion
        axes = panels[corpora.index(score.corpus) * len(conditions) + conditions.index(score.condition)]
        axes.set_axis_on()
        counts = np.array([list(row.values()) for row in score.confusion.values()])
        shares = counts / counts.sum(axis=1, keepdims=True)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), share in np.ndenumerate(shares):
            axes.text(
                column, row, f"{100 * share:.0f}", ha="center", va="center", color="w" if share > 0.5 else "k"
            )
        axes.set_xticks(range(counts.shape[1]), next(iter(score.confusion.values())), rotation=45, ha="right")
        axes.set_yticks(range(len(counts)), score.confusion)
        axes.set(
            title=f"{score.corpus} {score.condition}: {score.value:.0%}", xlabel="heard, %", ylabel="label"
        )
    return figure


def _calibration(scores: list[Score]) -> Figure | None:
    if not (corpora := _each("corpus", [score for score in scores if score.bins])):
        return None
    figure, panels = _grid(1, len(corpora))
    for axes, corpus in zip(panels, corpora, strict=True):
        axes.plot([0, 1], [0, 1], ":", color="grey")
        for score in (score for score in scores if score.corpus == corpus and score.bins):
            bins = [each for each in score.bins or [] if each["n"] >= 5]
            axes.plot(
                [b["probability"] for b in bins], [b["right"] for b in bins], "o-", label=score.condition
            )
        axes.set(title=corpus, xlabel="probability of the top emotion", ylabel="share that is right")
        axes.legend()
    return figure


def _holds(scores: list[Score]) -> Figure | None:
    """Marked callers beside ordinary 8-turn calls: a row a kind of caller, a panel a policy."""
    shown = [
        s for s in scores if s.measure == "held" or (s.measure == "ordinary_calls_held" and s.turns == 8)
    ]
    if not shown:
        return None
    rows = list(dict.fromkeys(map(_caller, shown)))
    policies, conditions = _each("policy", shown), _each("condition", shown)
    figure, panels = _grid(1, len(policies), width=4.6, height=1.4 + 0.34 * len(rows))
    for axes, policy in zip(panels, policies, strict=True):
        for index, condition in enumerate(conditions):
            part = [score for score in shown if (score.policy, score.condition) == (policy, condition)]
            places = [
                rows.index(_caller(score)) + 0.18 * (index - (len(conditions) - 1) / 2) for score in part
            ]
            axes.hlines(places, [s.low for s in part], [s.high for s in part], color=f"C{index}", linewidth=1)
            axes.plot([score.value for score in part], places, "o", markersize=3, label=condition)
        axes.set_yticks(range(len(rows)), rows if axes is panels[0] else [""] * len(rows))
        axes.set(title=policy, xlabel="held", xlim=(-0.02, 1.02), ylim=(len(rows) - 0.5, -0.5))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=len(conditions))
    return figure


def _caller(score: Score) -> str:
    return f"{score.corpus} {score.label or 'calm 8-turn calls'}".strip()
