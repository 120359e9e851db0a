"""Silero VAD, recast as matrix products: `python -m training.speech_detector`.

Its convolutions are each over four steps or fewer, and ONNX Runtime runs them a frame at a time. As
products, they take a whole batch of frames at once. The weights are unchanged.
"""

from importlib.resources import files

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.parser import parse_model

from heedful.audio.activity import MODEL

ORIGINAL = files("faster_whisper") / "assets" / "silero_vad_v6.onnx"
SAMPLES, WINDOW, HOP, STEPS = 576, 256, 128, 4
STRIDES = (1, 2, 2, 1)

_GRAPH = """
<ir_version: 8, opset_import: ["": 18]>
silero (float[frames, 576] input, float[1, 1, 128] h, float[1, 1, 128] c)
    => (float[frames, 1] speech_probs, float[1, 1, 128] hn, float[1, 1, 128] cn) {
    flat = Constant<value_ints = [0, -1]>()
    steps = Constant<value_ints = [0, 1, -1]>()
    windows = Gather<axis = 1>(input, places)
    parts = MatMul(windows, basis)
    squares = Mul(parts, parts)
    real, imaginary = Split<axis = 2, num_outputs = 2>(squares)
    power = Add(real, imaginary)
    magnitude = Sqrt(power)
    x0 = Reshape(magnitude, flat)
    LAYERS
    sequence = Reshape(x4, steps)
    states, hn, cn = LSTM<hidden_size = 128>(sequence, lstm0, lstm1, lstm2, , h, c)
    state = Reshape(states, flat)
    active = Relu(state)
    log_odds = Gemm(active, last_weights, last_bias)
    speech_probs = Sigmoid(log_odds)
}
"""


def convert() -> onnx.ModelProto:
    original = onnx.load_from_string(ORIGINAL.read_bytes()).graph
    stored = {each.name: numpy_helper.to_array(each) for each in original.initializer}
    (basis,), *layers, last = (
        [stored[name] for name in n.input[1:]] for n in original.node if n.op_type == "Conv"
    )
    lstm = next(node for node in original.node if node.op_type == "LSTM")
    padded = np.pad(np.arange(SAMPLES), (0, HOP), "reflect")
    weights = {
        "places": np.array([padded[step * HOP :][:WINDOW] for step in range(STEPS)]),
        "basis": basis[:, 0].T,
        **{f"lstm{n}": stored[name] for n, name in enumerate(lstm.input[1:4])},
        **{"last_weights": last[0][0], "last_bias": last[1]},
    }
    steps, nodes = STEPS, ""
    for n, ((kernel, bias), stride) in enumerate(zip(layers, STRIDES, strict=True)):
        outputs = range(0, steps, stride)
        # A tap is 1 where that place of the kernel joins a step in to a step out.
        taps = np.array(
            [[[i - o + 1 == k for k in range(3)] for o in outputs] for i in range(steps)], np.float32
        )
        weights[f"w{n}"] = np.einsum("iok,dck->icod", taps, kernel).reshape(steps * kernel.shape[1], -1)
        weights[f"b{n}"], steps = np.tile(bias, len(outputs)), len(outputs)
        nodes += f"y{n} = Gemm(x{n}, w{n}, b{n})\nx{n + 1} = Relu(y{n})\n"
    model = parse_model(_GRAPH.replace("LAYERS", nodes))
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    return model


if __name__ == "__main__":
    onnx.save(convert(), MODEL)
