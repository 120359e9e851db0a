"""pyannote's segmentation model, stored in 16-bit floats: `python -m training.segmentation`."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from heedful import hub
from heedful.hearing.segmentation import MODEL

REPOSITORY = "onnx-community/pyannote-segmentation-3.0"
_LARGE = 100_000  # bytes


def halved(model: onnx.ModelProto) -> onnx.ModelProto:
    """They are widened again when it loads."""
    for tensor in (each for each in model.graph.initializer if len(each.raw_data) > _LARGE):
        name = tensor.name
        tensor.CopyFrom(
            numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), f"{name}.half")
        )
        model.graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    return model


if __name__ == "__main__":
    (original,) = hub.download(REPOSITORY, ["onnx/model.onnx"], None, "Run it with a network")
    onnx.save(halved(onnx.load(original)), MODEL)
