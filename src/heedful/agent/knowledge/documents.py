"""Retrieval from a folder of the user's documents."""

import os
import re
import textwrap
import warnings
from collections.abc import Iterator
from pathlib import Path

import pypdf

from heedful.agent.knowledge.index import Index
from heedful.errors import DataError, one_line

SUFFIXES = (".txt", ".md", ".markdown", ".rst", ".pdf")
MAX_FILE_BYTES = 50_000_000
MAX_PASSAGES = 20_000  # some 4,000 pages

_PASSAGE_CHARACTERS = 400
_HEADING_WORDS = 12
_SIMILARITY = 0.25


class Documents:
    """A folder of text, Markdown and PDF files. They are read once, when this is made."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        if not (root := Path(folder)).is_dir():
            raise DataError(f"{root} is not a folder")
        files = [f for f in sorted(root.rglob("*")) if f.is_file() and not _hidden(f.relative_to(root))]
        if others := [file.name for file in files if file.suffix.lower() not in SUFFIXES]:
            shown = one_line(", ".join(others[:5]))
            warnings.warn(f"skipped files that are not text, Markdown or PDF: {shown}", stacklevel=2)
        self._passages: list[str] = []
        for file in (file for file in files if file.suffix.lower() in SUFFIXES):
            self._passages += _passages(_text(file))
            if len(self._passages) > MAX_PASSAGES:
                raise DataError(f"{root}: more than the limit of {MAX_PASSAGES:,} passages")
        if not self._passages:
            raise DataError(f"{root}: no text in any file that ends in {', '.join(SUFFIXES)}")
        self._index = Index(self._passages)

    def look_up(self, words: str) -> list[str]:
        return [self._passages[position] for position in self._index.nearest(words, 2, _SIMILARITY)]


def _hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _text(file: Path) -> str:
    if file.stat().st_size > MAX_FILE_BYTES:
        raise DataError(f"{file}: larger than {MAX_FILE_BYTES:,} bytes")
    try:
        if file.suffix.lower() == ".pdf":
            return "\n\n".join(page.extract_text() for page in pypdf.PdfReader(file).pages)
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f"{file}: not UTF-8 text; save it as UTF-8") from error
    except Exception as error:  # on a damaged or encrypted file, pypdf raises many unrelated types
        raise DataError(f"{file}: cannot be read: {one_line(error)}") from error


def _passages(text: str) -> Iterator[str]:
    """Paragraphs, each under its heading: "Ten days." means nothing without "Refunds"."""
    heading, used = "", True
    for paragraph in filter(None, (one_line(part).lstrip("# ") for part in re.split(r"\n\s*\n", text))):
        if len(paragraph.split()) <= _HEADING_WORDS and paragraph[-1] not in ".!":
            if not used:
                yield heading  # it was a short line of its own, such as a telephone number
            heading, used = paragraph, False
        else:
            used = True
            yield from (
                f"{heading} {piece}".strip() for piece in textwrap.wrap(paragraph, _PASSAGE_CHARACTERS)
            )
    if not used:
        yield heading
