import ml_dtypes
import numpy as np
import pytest

from vkcompute.onnx import InferenceSession

from .support import normal, parse, reference

GRAPH = """({0}[n, 128] x) => ({0}[n, 128] y, float[n, 128] z) {{
    product = MatMul(x, w)
    normalized = LayerNormalization(product, gain)
    y = Softmax(normalized)
    z = Cast<to=1>(product)
}}"""


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_a_bfloat16_model_keeps_its_range(precision, rng, tmp_path):
    arrays = [1e6 * normal(rng, 5, 128), 1e-8 * normal(rng, 128, 128), normal(rng, 128) / 4]
    x, w, gain = (array.astype(ml_dtypes.bfloat16) for array in arrays)
    path = tmp_path / "model.onnx"
    path.write_bytes(parse(GRAPH.format("bfloat16"), w=w, gain=gain).SerializeToString())
    session = InferenceSession(path, precision=precision)
    results = session.run(None, {"x": x})
    wide = parse(GRAPH.format("float"), w=w.astype("f4"), gain=gain.astype("f4"))
    assert session.get_inputs()[0].type == "tensor(bfloat16)"
    assert [result.dtype.name for result in results] == ["bfloat16", "float32"]
    for result, expected in zip(results, reference(wide, {"x": x.astype("f4")}), strict=True):
        np.testing.assert_allclose(result.astype("f4"), expected, 2**-6, 1e-6)
