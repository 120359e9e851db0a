import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from heedful.cli import findings
from heedful.cli.common import POLICY_HELP, Json, emit, needs_extra, require_page, writing
from heedful.errors import DataError, PolicyError, did_you_mean, one_line
from heedful.guard.policy import Policy
from heedful.records import CUES
from heedful.report.pages import count

if TYPE_CHECKING:
    from heedful.scan.report import Report

_THRESHOLD = re.compile(r"(?:([a-z][\w -]*?)\s*[=:]\s*)?(\d*[.,]?\d+)")


def report(
    out: findings.Out,
    policy: Annotated[
        str | None, typer.Option(help=f"{POLICY_HELP} The default is the policy of the scan.")
    ] = None,
    threshold: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[CUE=]VALUE",
            help="Try another threshold, which is the score from 0 to 1 above which a cue holds a tool. "
            "fear=0.7 sets it for one cue, and 0.7 for all of them. Repeatable.",
        ),
    ] = None,
    actions: findings.Actions = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write an HTML report that includes the audio.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Try another threshold or policy on a finished scan, without scanning again or changing OUT."""
    with needs_extra("scan"):
        from heedful.scan.actions import read
        from heedful.scan.report import Report
    if html:
        require_page(html)
    store, scan = findings.open_scan(out)
    rules = _with_thresholds(findings.guarding_policy(policy) if policy else scan.policy, threshold or [])
    made = Report(store, scan, rules, read(actions) if actions else None)
    if not made.summary.calls:
        raise DataError(f"the scan in {out} has heard no call yet")
    if html:
        _save(made, html)
    if as_json:
        emit(_figures(made) | findings.action_figures(made.joined))
    else:
        _show(made, html)
        findings.show_actions(made.joined)
    findings.complain_of(made.limits, made.joined, actions)


def _with_thresholds(policy: Policy, given: list[str]) -> Policy:
    """A tool's own threshold for the cue is dropped, or it would win. `fear=0.7` overrides a bare value."""
    pairs = sorted((_parsed(text, policy) for text in given), key=lambda pair: pair[0] is not None)
    new = {cue: value for name, value in pairs for cue in ([name] if name else policy.cues)}
    tools = {
        tool: rule.model_copy(
            update={"thresholds": {c: t for c, t in rule.thresholds.items() if c not in new}}
        )
        for tool, rule in policy.tools.items()
    }
    return policy.model_copy(update={"thresholds": policy.thresholds | new, "tools": tools})


def _parsed(text: str, policy: Policy) -> tuple[str | None, float]:
    match = _THRESHOLD.fullmatch(text.strip().lower())
    if not (match and 0 < (value := float(match[2].replace(",", "."))) <= 1):
        raise PolicyError(f"--threshold {text!r}: give one value over 0 and up to 1, as in fear=0.7 or 0.7")
    cue = match[1] and re.sub("[ -]", "_", match[1])
    if cue and cue not in policy.cues:
        fix = ("" if cue in CUES else did_you_mean(cue, CUES)) or f", whose cues are {', '.join(policy.cues)}"
        raise PolicyError(f"--threshold: {cue!r} holds no tool in the policy {policy.name}{fix}")
    return cue, value


def _save(made: "Report", html: Path) -> None:
    prefix = f"{html.stem}-"
    sheets = {html.parent / f"{prefix}{name}": content for name, content in made.sheets().items()}
    for path, content in ({html: made.page(prefix)} | sheets).items():
        with writing(path):
            path.write_bytes(content)


def _figures(made: "Report") -> dict[str, object]:
    summary, policy = made.summary, made.policy
    return {
        "policy": policy.id,
        "thresholds": {cue: policy.threshold(cue) for cue in policy.cues},
        "calls": summary.calls,
        "turns": summary.turns,
        "held": len(summary.held),
        "held_rate": round(len(summary.held) / summary.calls, 4),
        "newly_held": summary.newly_held,
        "no_longer_held": summary.no_longer_held,
        "warnings": summary.warnings,
        "limits": made.limits,
    }


def _show(made: "Report", html: Path | None) -> None:
    summary, policy = made.summary, made.policy
    thresholds = ", ".join(f"{cue} {policy.threshold(cue):g}" for cue in policy.cues)
    print(one_line(f"Policy {policy.name}: {thresholds or 'no cue holds a tool'}"))
    share = findings.held_share(len(summary.held), summary.calls, summary.warnings)
    print(one_line(f"{share}: {html}" if html else f"{share}."))
    if policy != made.scan.policy:
        print(
            f"That is {count(len(summary.held), 'call')}, against {summary.was_held:,} as scanned: "
            f"{summary.newly_held:,} newly held, and {summary.no_longer_held:,} no longer."
        )
