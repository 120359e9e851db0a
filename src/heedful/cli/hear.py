from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.table import Table
from rich.text import Text

from heedful.audio.channels import callers_channel
from heedful.audio.decode import Recording
from heedful.call import Call, Mixed
from heedful.call.hearer import Words
from heedful.cli.common import (
    POLICY_HELP,
    AgentVoice,
    Channel,
    First,
    HearingOption,
    IsMixed,
    Json,
    Language,
    NoWords,
    Recogniser,
    complain,
    console,
    emit,
    language_code,
    mixed_option,
    require_page,
    writing,
)
from heedful.errors import AudioError, one_line
from heedful.guard.policy import Policy
from heedful.hearing.words import DEFAULT_RECOGNISER
from heedful.report.pages import clock
from heedful.report.timeline import HeardFile, JudgedTurn, render

_COLOURS = {"allow": "green", "check": "yellow", "escalate": "red"}


def hear(
    files: Annotated[list[str], typer.Argument(metavar="FILE", help="Audio files. Each file is one call.")],
    policy: Annotated[str | None, typer.Option(help=POLICY_HELP)] = None,
    as_json: Json = False,
    channel: Channel = None,
    mixed: IsMixed = False,
    first: First = None,
    agent_voice: AgentVoice = None,
    no_words: NoWords = False,
    html: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Also write an HTML report, which contains the audio.")
    ] = None,
    rate: Annotated[
        int | None, typer.Option(help="For raw audio with no header, its sample rate in Hz.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="For raw audio, its encoding: mulaw, alaw or pcm16.")
    ] = None,
    channels: Annotated[
        int | None, typer.Option(help="For raw audio, its number of channels. The default is 1.")
    ] = None,
    language: Language = "en",
    recogniser: Recogniser = DEFAULT_RECOGNISER,
    hearing: HearingOption = "default",
) -> None:
    """Analyse recorded calls, and show how the caller sounded in each turn.

    It also shows the transcript, and any note about the voice that your LLM would be given.

    With --policy, it shows whether each tool may run (allow) or must wait for the caller's yes (check).
    """
    rules = Policy.load(policy)
    if html:
        require_page(html)
    spoken = language_code(language)
    words: Words = "off" if no_words else "local"
    heard, parties = [], mixed_option(mixed, first, agent_voice)
    for name in files:
        call = Call(rules, words=words, recogniser=recogniser, language=spoken, hearing=hearing, id=name)
        file = HeardFile(name, Recording(name, rate, encoding, channels=channels), channel, [])
        try:
            if parties:
                file = replace(file, channel=callers_channel(file.recording, channel))
            for judged in _judged_turns(call, file, parties):
                file.turns.append(judged)
                if as_json:
                    verdicts = {verdict.tool: verdict.model_dump() for verdict in judged.verdicts}
                    emit({"file": name, **judged.turn.model_dump(), "verdicts": verdicts})
        except AudioError as error:
            complain(error, name)
            file = replace(file, error=str(error))
        else:
            if not file.turns:
                complain("no speech was found", name)
        heard.append(replace(file, warning="; ".join(call.warnings) or None))
        if file.turns and not as_json:
            console().print(_table(file))
    if html:
        with writing(html):
            html.write_text(render(heard, rules), encoding="utf-8")
    raise typer.Exit(int(any(file.error for file in heard)))


def _judged_turns(call: Call, file: HeardFile, mixed: Mixed | None) -> Iterator[JudgedTurn]:
    source = file.recording
    for turn in call.hear_recording(
        source.source,
        channel=file.channel,
        rate=source.rate,
        encoding=source.encoding,
        channels=source.channels,
        mixed=mixed or False,
    ):
        yield JudgedTurn(turn, [call.preview(tool) for tool in call.policy.tools])


def _table(file: HeardFile) -> Table:
    guarded = bool(file.turns[0].verdicts)
    table = Table(title=one_line(file.name), title_justify="left", title_style="bold", box=box.SIMPLE_HEAD)
    table.add_column("time", no_wrap=True)
    table.add_column("words, and how they sounded", overflow="fold")
    if guarded:
        table.add_column("guard", no_wrap=True)
    for turn, verdicts in file.turns:
        lines = [Text(f'"{one_line(turn.text)}"', "bold")] if turn.text else []
        lines += [Text(turn.description)] + ([Text(turn.note, "yellow")] if turn.note else [])
        decisions = [Text(f"{one_line(v.tool)}: {v.decision}", _COLOURS[v.decision]) for v in verdicts]
        cells = [lines, decisions] if guarded else [lines]
        table.add_row(clock(turn.start), *map(Text("\n").join, cells))
    return table
