"""A folder of household sounds, each file named for its kind, as in `dog_12.wav`."""

from collections import defaultdict
from pathlib import Path

HELD_OUT = 4  # the last quarter of each kind


def split(folder: Path) -> tuple[dict[str, list[Path]], dict[str, list[Path]]]:
    """By kind: the files that training may use, and those kept for measuring."""
    kinds = defaultdict(list)
    for file in sorted(folder.iterdir()):
        kinds[file.stem.partition("_")[0].lower()].append(file)
    cut = {kind: len(files) - len(files) // HELD_OUT for kind, files in kinds.items()}
    return (
        {kind: files[: cut[kind]] for kind, files in kinds.items()},
        {kind: files[cut[kind] :] for kind, files in kinds.items() if files[cut[kind] :]},
    )
