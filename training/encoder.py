"""The frozen encoder: the first layers of Whisper `base`."""

from pathlib import Path

from heedful.hearing import export as graph
from heedful.hearing.words import download_checkpoint

LAYERS, WIDTH = (1, 2, 3, 4), 512


def export(path: Path) -> None:
    graph.export(download_checkpoint("base") / "model.safetensors", LAYERS, "whole", path)
