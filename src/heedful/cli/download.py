from typing import Annotated

import typer

from heedful.cli import agent_options as options
from heedful.cli.common import HearingOption, Recogniser, needs_extra
from heedful.errors import HeedfulError
from heedful.hearing import deep, words


def download(
    recogniser: Recogniser = words.DEFAULT_RECOGNISER,
    hearing: HearingOption = "default",
    agent: Annotated[
        bool, typer.Option("--agent", help="Also download the models of heedful's own agent (about 3.5 GB).")
    ] = False,
    model: Annotated[
        str | None, typer.Option(help="With --agent, the size of the LLM: 135M, 360M or 1.7B (the default).")
    ] = None,
    voice: Annotated[
        str | None, typer.Option(help="With --agent, the name of a voice for the Piper speech synthesiser.")
    ] = None,
) -> None:
    """Download the speech-to-text model now, so that the first call does not wait for it."""
    if (model or voice) and not agent:
        raise HeedfulError("--model and --voice need --agent")
    words.load(recogniser)
    where = f" in {words.fetch(recogniser)}" if recogniser in words.SIZES else ""
    print(f"The recogniser {recogniser} is ready{where}.")
    if hearing == "deep":
        deep.load()
        print("The model for --hearing deep is ready.")
    if agent:
        with needs_extra("agent"):
            from heedful.agent import Commonsense

            Commonsense()
            options.make_voice(None, "", voice)
            options.make_llm(None, model)
        print("The agent's LLM, voice and embeddings are ready.")
