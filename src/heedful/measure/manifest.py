"""A manifest of labelled clips: `path`, `label`, and optionally speaker, text, corpus, split and groups."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from heedful.audio.channels import load
from heedful.audio.decode import Recording
from heedful.csvfile import read_table
from heedful.errors import AudioError, DataError
from heedful.records import EMOTIONS, Floats

LABELS = (*EMOTIONS, "ordinary", "sob", "laugh", "cough", "sarcastic", "sincere")
CALM = ("neutral", "ordinary")
GROUPS = ("sex", "age", "accent")

_SYNONYMS = {
    **{"anger": "angry", "disgust": "disgusted", "fear": "fearful", "happiness": "happy", "sadness": "sad"},
    **{"calm": "neutral", "distress": "sob", "crying": "sob", "amusement": "laugh", "laughter": "laugh"},
}
# In a corpus of wordless bursts, such as EmoGator, these name sounds and not a way of speaking.
_BURST_CORPUS = {"distress", "amusement"}
_SPEECH_CORPUS = {*EMOTIONS, "anger", "happiness"} - {"neutral"}
_BURSTS = {"sadness": "sob", "fear": "fear burst", "neutral": "neutral burst"}
_DECADES = ("teens", "twenties", "thirties", "fourties", "fifties", "sixties", "seventies", "eighties")


@dataclass(frozen=True, eq=False)
class Clip:
    path: Path
    label: str
    corpus: str
    speaker: str  # a clip with none is its own speaker
    text: str
    groups: dict[str, str]


@dataclass(frozen=True)
class Manifest:
    clips: list[Clip]
    skipped: Counter[str]  # labels that we cannot score


def read_manifest(path: Path, splits: Collection[str] = (), corpora: Collection[str] = ()) -> Manifest:
    """With no `splits`, every row but those of `train` and `dev`."""
    rows = list(read_table(path, ("path", "label")))
    for column, names in (("split", splits), ("corpus", corpora)):
        present = {row.get(column, "").lower() for _, row in rows} - {""}
        if absent := {name.lower() for name in names} - present:
            has = ", ".join(sorted(present)[:30]) or "none"
            raise DataError(f"{path}: no {column} is named {min(absent)!r}; it has {has}")
    rows = [(number, row) for number, row in rows if _wanted(row, splits, corpora)]
    labels = defaultdict(set)
    for _, row in rows:
        labels[row.get("corpus", "").lower()].add(row["label"].lower())
    clips: list[Clip] = []
    skipped = Counter[str]()
    for number, row in rows:
        if not row["path"] or not row["label"]:
            raise DataError(f"{path}, line {number}: the path or the label is empty")
        corpus, label = row.get("corpus", "").lower(), row["label"].lower()
        bursts = labels[corpus] & _BURST_CORPUS and not labels[corpus] & _SPEECH_CORPUS
        label = (_SYNONYMS | _BURSTS if bursts else _SYNONYMS).get(label, label)
        if label not in LABELS:
            skipped[label] += 1
            continue
        groups = {"sex": row.get("sex", "").lower(), "age": _decade(row.get("age", ""))}
        groups["accent"] = row.get("accent", "").lower()
        file = path.parent / row["path"].replace("\\", "/")
        speaker = row.get("speaker", "").lower() or f"line {len(clips)}"
        clips.append(Clip(file, label, corpus, speaker, row.get("text", ""), groups))
    if not clips:
        raise DataError(
            f"{path}: no clip to score. The labels are {', '.join(LABELS)}; "
            "rows of the train and dev splits are left out by default"
        )
    return Manifest(clips, skipped)


def read_audio(path: Path, channel: int | None = None) -> Floats:
    """The file's samples. An error names the file."""
    try:
        return load(Recording(path), channel)
    except AudioError as error:
        raise AudioError(f"{path}: {error}") from error


def _wanted(row: dict[str, str], splits: Collection[str], corpora: Collection[str]) -> bool:
    split, corpus = row.get("split", "").lower(), row.get("corpus", "").lower()
    in_split = split in {name.lower() for name in splits} if splits else split not in ("train", "dev")
    return in_split and (not corpora or corpus in {name.lower() for name in corpora})


def _decade(age: str) -> str:
    age = age.lower().replace("forties", "fourties")  # Common Voice's spelling
    if age in _DECADES:
        return f"{10 * (_DECADES.index(age) + 1)}s"
    years = age.replace(",", ".").partition(".")[0]
    return f"{int(years) // 10 * 10}s" if years.isdecimal() else age
