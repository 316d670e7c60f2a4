"""A session over changing shapes: right, in few plans, and with the bits of a new session."""

import random
import re
import warnings

import numpy as np
import pytest
import torch

from tests.onnx.support import normal, parse, reference
from vkcompute.onnx import InferenceSession

# Each takes an image `x`, with the shape `s`, and gives an image `y`.
BLOCKS = {
    "convolution": 'y = Conv<auto_pad = "SAME_UPPER", strides = [2, 1]>(x, w)',
    "pooling": "y = AveragePool<kernel_shape = [3, 2], ceil_mode = 1, pads = [2, 0, 0, 1]>(x)",
    "reflection": 'y = Pad<mode = "reflect">(x, pads)',
    "doubling": "y = Resize(x, , double)",
    "resizing": """
        f = Cast<to = 1>(s)
        g = Mul(f, stretch)
        h = Floor(g)
        t = Cast<to = 7>(h)
        y = Resize<mode = "linear">(x, , , t)""",
    "cropping": """
        n = Gather(s, last)
        m = Sub(n, one)
        y = Slice(x, one, m, last)""",
    "positions": """
        n = Gather(s, three)
        r = Range(zero, n, unit)
        f = Cast<to = 1>(r)
        g = Sin(f)
        y = Add(x, g)""",
    "masking": """
        o = ConstantOfShape<value = float[1] {1}>(s)
        m = Trilu(o)
        y = Mul(x, m)""",
    "scaling": """
        n = ReduceProd(s)
        f = Cast<to = 1>(n)
        r = Sqrt(f)
        y = Div(x, r)""",
    "flattening": """
        lead = Slice(s, origin, last)
        f = Flatten<axis = 2>(x)
        p = Softmax(f)
        t = Shape<start = 3>(x)
        u = Concat<axis = 0>(lead, t)
        y = Reshape(p, u)""",
    "last column": """
        n = Gather(s, three)
        m = Sub(n, unit)
        c = Gather<axis = 3>(x, m)
        d = Unsqueeze(c, last)
        e = Expand(d, s)
        y = Sub(x, e)""",
}
CONSTANTS = {
    "pads": [0, 0, 1, 2, 0, 0, 2, 0],
    "double": np.float32([1, 1, 2, 2]),
    "stretch": np.float32([1, 1, 1.3, 0.8]),
} | {"zero": 0, "unit": 1, "three": 3, "origin": [0], "one": [1], "last": [3]}


def chain_of(names, rng):
    graph = f"(float[b, 4, h, w] x0) => (float[?, ?, ?, ?] x{len(names)}) {{ }}"
    model = parse(graph, w=normal(rng, 4, 4, 3, 3), **CONSTANTS)
    for position, name in enumerate(names):
        block = parse(f"(float x) => (float y) {{ s = Shape(x) {BLOCKS[name]} }}")
        local = {x: f"{x}_{position}" for node in block.graph.node for x in node.output}
        local |= {"x": f"x{position}", "y": f"x{position + 1}"}
        for node in block.graph.node:
            for names_ in (node.input, node.output):
                names_[:] = [local.get(x, x) for x in names_]
            model.graph.node.append(node)
    return model


def check_runs(model, runs, tolerance=1e-4):
    """Returns the session that took them all."""
    session = InferenceSession(model)
    results = [session.run(None, feeds) for feeds in runs]
    for feeds, outputs in zip(runs, results, strict=True):
        for output, expected in zip(outputs, reference(model, feeds), strict=True):
            np.testing.assert_allclose(output, expected, tolerance, tolerance, strict=True)
    for feeds, outputs in list(zip(runs, results, strict=True))[-2:]:
        fresh = InferenceSession(model).run(None, feeds)
        assert [x.tobytes() for x in fresh] == [x.tobytes() for x in outputs]
    return session


@pytest.mark.parametrize("name", BLOCKS)
def test_each_kind_of_shape_arithmetic_stays_tracked(rng, name):
    runs = [{"x0": normal(rng, 2, 4, h, w)} for h, w in ((9, 13), (11, 15), (9, 15), (11, 13))]
    assert re.search(r": [123] plans?$", str(check_runs(chain_of([name], rng), runs)))


@pytest.mark.tiers
def test_scalars_leave_push_constants_for_sizes(rng):
    """The divisors of this pooling take 49. Some drivers have room to fuse them all."""
    test_each_kind_of_shape_arithmetic_stays_tracked(rng, "pooling")


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(s, marks=pytest.mark.slow) for s in range(3, 20))]
)
def test_random_models(rng, seed):
    chooser = random.Random(seed)
    sizes = [(chooser.randint(1, 2), 4, *chooser.choices(range(12, 20), k=2)) for _ in range(5)]
    runs = [{"x0": normal(rng, *shape)} for shape in sizes]
    check_runs(chain_of(chooser.sample(sorted(BLOCKS), 3), rng), runs)


def test_doubles_that_only_the_host_can_fold_pin_their_sizes(rng):
    graph = """(float[n] x) => (float[n] y) <double zero = {0}, double one = {1}> {
        size = Size(x)
        n = Cast<to = 11>(size)
        positions = Range(zero, n, one)
        waves = Sin(positions)
        table = Cast<to = 1>(waves)
        y = Add(x, table)
    }"""
    session = check_runs(parse(graph), [{"x": normal(rng, n)} for n in (5, 7, 6)])
    assert "nothing is tracked" in str(session) and "float64" in str(session)


class Decoder(torch.nn.Module):
    def __init__(self):
        import transformers as hf

        super().__init__()
        torch.manual_seed(0)
        sizes = {"hidden_size": 64, "intermediate_size": 96, "vocab_size": 50}
        heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
        self.llama = hf.LlamaForCausalLM(hf.LlamaConfig(num_hidden_layers=1, **sizes, **heads))
        self.new_cache = hf.DynamicCache

    def forward(self, tokens, mask, positions, keys, values):
        cache = self.new_cache()
        cache.update(keys, values, 0)
        logits = self.llama(tokens, mask, positions, cache).logits
        return logits, cache.layers[0].keys, cache.layers[0].values


def test_a_decoder_with_past_keys_needs_one_plan_for_many_tokens(rng, tmp_path):
    def feeds(new, past):
        return {
            "tokens": rng.integers(50, size=(1, new)),
            "mask": np.ones((1, past + new), np.int64),
            "positions": np.arange(past, past + new)[None],
            **{name: normal(rng, 1, 2, past, 16) for name in ("keys", "values")},
        }

    example, path = feeds(3, 5), str(tmp_path / "decoder.onnx")
    free = {name: [2 if x.ndim == 4 else 1] for name, x in example.items()}
    with warnings.catch_warnings(action="ignore"):
        inputs = tuple(map(torch.from_numpy, example.values()))
        torch.onnx.export(
            Decoder().eval(), inputs, path, input_names=[*example], dynamic_axes=free, dynamo=False
        )
    session = check_runs(path, [feeds(6, 0), *(feeds(1, past) for past in range(6, 20))])
    assert str(session).endswith((": 2 plans", ": 3 plans")), str(session)
