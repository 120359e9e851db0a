import logging
import time
import warnings
from pathlib import Path
from typing import Annotated

import typer

from heedful.audio.encode import wav
from heedful.call import Call, warm_up
from heedful.cli import agent_options as options
from heedful.cli.common import (
    POLICY_HELP,
    Channel,
    Json,
    Language,
    Recogniser,
    complain,
    console,
    emit,
    language_code,
    needs_extra,
    writing,
)
from heedful.errors import AudioError, HeedfulError, one_line
from heedful.guard.fields import texts
from heedful.hearing.words import DEFAULT_RECOGNISER


def talk(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE", help="Audio files of the caller's turns, in order.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for the replies, which are WAV files.")
    ],
    policy: Annotated[
        str | None,
        typer.Option(help=f"{POLICY_HELP} The agent gets a dummy of each tool that the policy names."),
    ] = None,
    as_json: Json = False,
    role: Annotated[
        str | None, typer.Option(help="Tell the agent who it is, as in 'You check transfers for a bank.'")
    ] = None,
    documents: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="A folder of text, Markdown and PDF files in which the agent can look things up.",
        ),
    ] = None,
    llm: options.Llm = None,
    model: options.Model = None,
    speech: options.Speech = None,
    speech_model: options.SpeechModel = options.SPEECH_MODEL,
    voice: options.VoiceName = None,
    timeout: options.Timeout = options.TIMEOUT,
    channel: Channel = None,
    language: Language = "en",
    recogniser: Recogniser = DEFAULT_RECOGNISER,
) -> None:
    """Play recordings of a caller to heedful's own voice agent, and save its spoken replies."""
    with needs_extra("agent"):
        from heedful.agent import Agent, Commonsense, Documents, Source
        from heedful.agent.responder import DEFAULT_ROLE
        from heedful.agent.tools import Tool
    call = Call(policy, recogniser=recogniser, language=language_code(language))
    paths = [out / f"reply-{number:02}.wav" for number in range(1, len(files) + 1)]
    if clash := {path.resolve() for path in paths} & {Path(name).resolve() for name in files}:
        raise HeedfulError(f"a reply would overwrite {clash.pop()}: choose another --out")
    if out.is_file():
        raise HeedfulError(f"--out must be a folder, and {out} is a file")
    logging.getLogger("pypdf").setLevel(logging.ERROR)  # its remarks would bury our one line
    with writing(paths[0]), warnings.catch_warnings(record=True) as skipped:
        sources: list[Source] = [Documents(documents)] if documents else []
    for warning in skipped:
        complain(warning.message, documents)
    agent = Agent(
        call,
        role=role or DEFAULT_ROLE,
        tools=[Tool.stand_in(name, texts(rule.action or "")[0]) for name, rule in call.policy.tools.items()],
        llm=options.make_llm(llm, model, timeout),
        voice=options.make_voice(speech, speech_model, voice, timeout),
        knowledge=[*sources, Commonsense()],
    )
    warm_up(recogniser)
    agent.warm_up()

    failed = False
    for name, path in zip(files, paths, strict=True):
        start = time.perf_counter()
        try:
            turn = call.hear(name, channel=channel)
        except AudioError as error:
            complain(error, name)
            failed = True
            continue
        hearing = time.perf_counter() - start
        reply = agent.respond(turn)
        failed |= reply.fault is not None  # it has been logged
        with writing(path):
            path.write_bytes(wav(reply.audio))
        first_audio = round(hearing + reply.seconds["first_audio"], 3)
        line = {"file": name, **turn.model_dump(include={"text", "description", "flags", "state", "note"})}
        line |= {**reply.summary(), "audio": str(path)}
        line["seconds"] = {"hearing": round(hearing, 3), **reply.seconds, "first_audio": first_audio}
        if as_json:
            emit(line)
            continue
        console().print(f'caller: "{one_line(turn.text)}"\n        {turn.description}')
        for verdict in reply.verdicts:
            console().print(f"guard:  {one_line(verdict.tool)}: {verdict.decision}", style="yellow")
        console().print(f'agent:  "{one_line(reply.text)}"', style="bold")
        console().print(f"        {reply.tone.emotion}, after {first_audio:.1f} s: {one_line(path)}\n")
    call.hang_up()
    raise typer.Exit(int(failed))
