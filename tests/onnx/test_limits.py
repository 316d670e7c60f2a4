"""A small file that asks for too much is refused before the work starts.

The cases run in a process of their own, with little memory and time.
"""

import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import vkcompute as vc
from vkcompute.onnx import InferenceSession

from .support import normal, parse

f32 = np.float32
SPARE_BYTES = 1 << 30
CPU_SECONDS = 120
LONG, WIDE = 1 << 20, 1 << 26
CONSTANTS = {
    "pair": f32([1, 2]),
    "zero": f32(0),
    "byte": np.uint8(1),
    "tall": [LONG, 1],
    "flat": [1, LONG],
    "column": [WIDE, 1],
    "huge": [1 << 40],
    "depth": 1 << 40,
    "far": f32(1e12),
    "step": f32(1),
    "empty": [0, LONG, LONG],
    "first": [0],
    "edges": [0, 0, WIDE, WIDE],
    "square": [WIDE, WIDE],
    "grid": [1, 1, WIDE, WIDE],
    "theta": np.zeros((1, 2, 3), f32),
}
# Views that take no memory, and whose combinations fit no device.
PRELUDE = """a = Expand(zero, tall) b = Expand(zero, flat)
    u = Expand(byte, tall) v = Expand(byte, flat)
    i = ConstantOfShape<value=int64[1] {0}>(tall) m = Unsqueeze(x, first)"""


TOO_LARGE = [
    *(f"r = {name}(a, b)" for name in ["Add", "Div", "Less", "Max", "Mean", "Pow"]),
    "r = Mod(u, v)",
    'r = BitShift<direction="LEFT">(u, v)',
    "c = Less(a, a) r = Where(c, b, b)",
    "r = Tile(pair, huge)",
    "r = Tile(x, huge)",
    "w = Expand(zero, column) s = SequenceConstruct(" + "w, " * 4095 + "w)"
    " r = ConcatFromSequence<axis=1>(s)",
    "r = Gather(b, i)",
    "r = GatherND(b, i)",
    "r = OneHot(i, depth, pair)",
    "r = Pad(a, edges)",
    'r = Pad<mode="edge">(m, edges)',
    "w = Expand(zero, column) r = Concat<axis=1>(" + ", ".join(["w"] * 4096) + ")",
    "f = Expand(x, tall) g = Transpose(f) p = MatMul(f, g) r = EyeLike(p)",
    "e = Expand(zero, empty) r = ReduceSum(e, first)",
    "e = Expand(zero, empty) r = Trilu(e)",
    "s = Squeeze(b) r = QuantizeLinear(a, s)",
    "s = Squeeze(b) r = DequantizeLinear(u, s)",
    'r = Resize(m, "", "", square)',
    "r = AffineGrid(theta, grid)",
]
REFUSALS = {
    **dict.fromkeys(TOO_LARGE, "OutOfMemoryError"),
    "r = Range(zero, far, step)": "positions",
    "n = ConstantOfShape<value=int64[1] {1}>(column) r = Unsqueeze(x, n)": "sizes or axes",
    "f = Expand(x, tall) g = Relu(f) n = Cast<to=7>(g) r = Reshape(x, n)": "sizes or axes",
    "w = Expand(zero, column) s = SplitToSequence(w) r = SequenceLength(s)": "sizes or axes",
}


def outcome(body):
    graph = f"(float[2] x) => (float[] y) {{ {PRELUDE} {body} y = Cast<to=1>(r) }}"
    tracemalloc.reset_peak()
    try:
        InferenceSession(parse(graph, 21, **CONSTANTS)).run(None, {"x": f32([1, 2])})
    except Exception as error:
        return f"{type(error).__name__}: {error}"[:300], tracemalloc.get_traced_memory()[1]
    return "it ran", 0


@pytest.fixture(scope="module")
def outcomes():
    command = [sys.executable, "-m", __name__]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("body", REFUSALS, ids=lambda body: " ".join(body.split())[:60])
def test_is_refused_before_it_is_built(outcomes, body):
    message, peak_bytes = outcomes[body]
    assert REFUSALS[body] in message
    assert peak_bytes < 50e6


def test_a_window_larger_than_its_input_costs_no_more(rng):
    graph = "(float[1, 3, 2, 2] x) => (float[] y) { y = LRN<size=1000000001, alpha=1e9>(x) }"
    x = normal(rng, 1, 3, 2, 2)
    (result,) = InferenceSession(parse(graph)).run(None, {"x": x})
    np.testing.assert_allclose(result, x / (1 + (x * x).sum(1, keepdims=True)) ** 0.75, 1e-5)


if __name__ == "__main__":
    import resource

    (vc.ones(2) + 1).numpy()  # the driver maps its memory first
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + SPARE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)
    tracemalloc.start()
    json.dump({body: outcome(body) for body in REFUSALS}, sys.stdout)
