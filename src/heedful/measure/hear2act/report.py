"""The results as tables and as a plot, beside the paper's."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from rich.table import Table

from heedful.measure.hear2act.metrics import Result
from heedful.report.tables import percent, table

_SHARES = {"premature_closure": "premature", "opt_sat": "OptSat", "svc_sat": "SvcSat", "ask_share": "asks"}


def tables(results: Sequence[Result]) -> Iterator[Table]:
    for feedback in dict.fromkeys(result.feedback for result in results):
        columns = ("optimal", "paper", "gain won", "turns", *_SHARES.values(), "errors")
        made = table("access", *columns, title=f"{feedback} feedback, with 95% intervals over scenarios")
        for each in (result for result in results if result.feedback == feedback and result.scenarios):
            optimal = each.metrics["optimal_rate"]
            made.add_row(
                each.access,
                percent(optimal.value, optimal.interval),
                f"{each.paper_optimal_rate:.1%}" if each.paper_optimal_rate else "",
                f"{each.gain_won.value:.2f}" if each.gain_won else "",
                f"{each.metrics['turns'].value:.1f}",
                *(f"{each.metrics[name].value:.0%}" for name in _SHARES),
                str(each.errors),
            )
        yield made


def plot(results: Sequence[Result], assistant: str, path: Path) -> None:
    results = [result for result in results if result.scenarios]
    accesses = list(dict.fromkeys(result.access for result in results))
    figure = Figure(figsize=(9, 1.8 + 0.45 * len(accesses)), layout="constrained")
    rates, turns = figure.subplots(1, 2, sharey=True, width_ratios=(2, 1))
    feedbacks = list(dict.fromkeys(result.feedback for result in results))
    for index, feedback in enumerate(feedbacks):
        own = [result for result in results if result.feedback == feedback]
        places = [accesses.index(result.access) + 0.19 * (2 * index + 1 - len(feedbacks)) for result in own]
        for axes, name in ((rates, "optimal_rate"), (turns, "turns")):
            estimates = [result.metrics[name] for result in own]
            axes.barh(places, [each.value for each in estimates], 0.36, label=f"{feedback} feedback")
            axes.hlines(places, *zip(*(each.interval for each in estimates), strict=True), color="k")
        paper = [result.paper_optimal_rate or float("nan") for result in own]
        rates.plot(
            paper, places, "D", color="w", mec="k", label=None if index else "the paper's 7B audio LLMs"
        )
    rates.set_yticks(range(len(accesses)), accesses)
    rates.set(xlabel="rollouts that end on the best option", xlim=(0, 1.02), ylim=(len(accesses) - 0.5, -0.5))
    rates.xaxis.set_major_formatter(PercentFormatter(1))
    turns.set(xlabel="turns")
    turns.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    count = max(result.scenarios for result in results)
    figure.suptitle(f"{assistant} on {count} reconstructed scenarios, with 95% intervals", parse_math=False)
    figure.legend(*rates.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(path, dpi=110, format="png")
