import json
from pathlib import Path
from typing import Annotated

import typer

from heedful.call.given import warn_of_gaps
from heedful.cli.common import POLICY_HELP, Json, complain, emit, writing
from heedful.errors import DataError, one_line
from heedful.guard import cases as trial
from heedful.guard import language as languages
from heedful.guard.action import Action
from heedful.guard.policy import STARTER, Policy
from heedful.guard.wording import Wording
from heedful.hearing import pressure
from heedful.records import Arguments

app = typer.Typer(help="Create and test a policy, which says when a tool call is held.", no_args_is_help=True)


@app.command()
def new(file: Annotated[Path, typer.Argument(help="The file to create.")] = Path("policy.toml")) -> None:
    """Create a commented policy file for you to edit."""
    if file.exists():
        raise DataError(f"{file} exists already: remove it, or choose another name")
    with writing(file):
        file.write_bytes(STARTER.read_bytes())
    print(f"Wrote {file}. Put your own tool's name in it, and then run: heedful policy check {file}")


@app.command()
def schema() -> None:
    """Print the JSON Schema of policy files, for validation in your editor."""
    print(json.dumps(Policy.file_schema(), indent=2))


@app.command()
def check(
    policy: Annotated[str, typer.Argument(help=POLICY_HELP)],
    values: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME=VALUE",
            help="Values to try for a tool's arguments, or for the facts that the policy declares, "
            "such as amount=8400.",
        ),
    ] = None,
    tool: Annotated[
        str | None, typer.Option(help="Show only this tool. By default, every tool is shown.")
    ] = None,
    language: Annotated[
        list[str] | None,
        typer.Option(
            help="Show only this language, such as es. Repeatable. The default is all of the policy's."
        ),
    ] = None,
    cases: Annotated[
        Path | None,
        typer.Option(metavar="CSV", help="Run the test cases in this file, and exit with 1 if any fails."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Validate a policy, and show its decisions and the questions that a caller would hear."""
    rules = Policy.load(policy)
    codes = language or rules.languages
    for code in codes:
        warn_of_gaps(Wording(rules, languages.load(code)), reads_answers=False)
    for example in rules.pressure_examples:
        if pressure.find(example, (example,)).log_odds <= 0:
            complain(f"this example of pressure is too like an ordinary request, and is ignored: {example}")
    if cases:
        raise typer.Exit(_run(rules, cases, as_json))
    if unnamed := [each for each in values or () if "=" not in each]:
        raise DataError(f"write {unnamed[0]!r} as NAME=VALUE, as in amount=8400")
    given = trial.typed([each.partition("=")[::2] for each in values or ()])
    for name in [trial.known_tool(rules, tool)] if tool else rules.tools:
        _show(rules, name, given or trial.sample(rules, name), codes, as_json)


def _show(policy: Policy, tool: str, values: Arguments, codes: list[str], as_json: bool) -> None:
    rule, verdicts = policy.tools[tool], {}
    for cue in ("calm", *rule.cues):
        verdicts[cue] = trial.decide(policy, tool, values, {cue: 1}, codes[0])
    arguments = {name: value for name, value in values.items() if name not in policy.facts}
    lines = {}
    for code in codes:
        wording = Wording(policy, languages.load(code))
        lines[code] = [
            wording.whole(each, "") for each in Action.of(policy, tool, arguments, wording.language).wordings
        ]
    if as_json:
        decisions = {cue: verdict.decision for cue, verdict in verdicts.items()}
        emit({"tool": tool, "values": values, "decisions": decisions, "questions": lines})
        return
    print(one_line(f"{tool} with {json.dumps(values, ensure_ascii=False)}"))
    for cue, verdict in verdicts.items():
        print(f"  {cue}: {verdict.decision} ({one_line(verdict.reason)})")
    for code, (first, plainer) in lines.items():
        print(f"  asks ({code}): {one_line(first)}\n  asks again ({code}): {one_line(plainer)}")


def _run(policy: Policy, path: Path, as_json: bool) -> int:
    if not (cases := list(trial.run(policy, path))):
        raise DataError(f"{path}: it holds no case")
    for case in cases:
        verdict = case.verdict
        if as_json:
            emit(
                {"line": case.line, "passed": case.passed, "expected": case.expected, **verdict.model_dump()}
            )
        elif not case.passed:
            wanted = case.expected + f' saying "{case.says}"' * bool(case.says)
            got = f"{verdict.decision} ({verdict.reason})" + f' saying "{verdict.say}"' * bool(case.says)
            print(one_line(f"line {case.line}: {case.tool}: expected {wanted}, and got {got}"))
    failed = sum(not case.passed for case in cases)
    if not as_json:
        print(f"{len(cases) - failed} of {len(cases)} cases passed.")
    return int(bool(failed))
