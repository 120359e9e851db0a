from heedful.cli.common import Recogniser
from heedful.hearing import words


def download(recogniser: Recogniser = words.DEFAULT_RECOGNISER) -> None:
    """Fetch the speech recogniser now, so that no call waits for it."""
    words.load(recogniser)
    where = f" in {words.fetch(recogniser)}" if recogniser in words.SIZES else ""
    print(f"The recogniser {recogniser} is ready{where}.")
