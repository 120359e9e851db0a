"""The code in `training/` still makes the graphs that ship."""

import pkgutil
from importlib import import_module

import numpy as np
import onnx
import pytest

import training
from heedful.hearing import pressure, voice
from heedful.hearing.meaning import FIRST, REST
from training import encoder
from training.pressure import graphs


class MadeUpWeights(dict):
    def __missing__(self, name):
        is_vector = "LayerNorm" in name or name.endswith("bias")
        return np.ones([graphs.HEADS] * (1 if is_vector else 2), np.float32)


def layout(file):
    graph = onnx.load(file, load_external_data=False).graph
    return graph.name, *graph.input, *graph.node, *graph.output


def test_every_module_imports():
    for module in pkgutil.walk_packages(training.__path__, "training."):
        import_module(module.name)


def test_the_voice_encoder(tmp_path):
    encoder.export(tmp_path / "encoder.onnx")
    assert layout(tmp_path / "encoder.onnx") == layout(voice.ENCODER)
    assert (tmp_path / "encoder.data").read_bytes() == (voice.WEIGHTS / "encoder.data").read_bytes()


@pytest.mark.parametrize("name", [FIRST, REST])
def test_the_sentence_encoder_but_for_its_weights(tmp_path, name):
    graphs.export(MadeUpWeights(), [0, 1], tmp_path)
    assert layout(tmp_path / name) == layout(pressure.WEIGHTS / name)
