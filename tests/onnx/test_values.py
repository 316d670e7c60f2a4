"""`OrtValue` and `IOBinding`, beside onnxruntime's."""

import gc
import inspect
from unittest import mock

import numpy as np
import onnx
import onnxruntime
import pytest

import vkcompute as vc
import vkcompute.onnx
from vkcompute.onnx import InferenceSession, IOBinding, OrtValue

from .support import normal, parse

PLACES = ["cpu", "vulkan"]
X = np.float32([[1, -2, 3], [4, 5, -6]])
PAIR = "(float[n, 3] x) => (float[n, 3] y, float[n, 3] z) { y = Add(x, x) z = Neg(x) }"
DECODER = """(int64[1] token, float[n, 8] past_keys, float[n, 8] past_values)
    => (float[1, 50] logits, float[m, 8] keys, float[m, 8] values) {
    x = Gather(table, token)
    q = MatMul(x, wq) k = MatMul(x, wk) v = MatMul(x, wv)
    keys = Concat<axis=0>(past_keys, k)
    values = Concat<axis=0>(past_values, v)
    t = Transpose(keys) s = MatMul(q, t) p = Softmax(s) o = MatMul(p, values) h = Add(o, x)
    logits = MatMul(h, head)
}"""


@pytest.fixture
def session():
    return InferenceSession(parse(PAIR))


def decoder(rng):
    weights = {name: normal(rng, 8, 8) / 3 for name in ("wq", "wk", "wv")}
    model = parse(DECODER, table=normal(rng, 50, 8), head=normal(rng, 8, 50), **weights)
    return model.SerializeToString()


def decode(library, session, place, method, steps=6):
    """Greedy decoding, written for either library. Gives each step's logits, then the cache."""
    make = library.OrtValue.ortvalue_from_numpy
    cache = [make(np.zeros((0, 8), np.float32), place) for _ in range(2)]
    token, binding = np.array([7]), session.io_binding()
    for _ in range(steps):
        feeds = {"token": make(token), "past_keys": cache[0], "past_values": cache[1]}
        if method == "values":
            logits, *cache = session.run_with_ort_values(None, feeds)
        else:
            for name, value in feeds.items():
                binding.bind_ortvalue_input(name, value)
            for name, where in ("logits", "cpu"), ("keys", place), ("values", place):
                binding.bind_output(name, where)
            session.run_with_iobinding(binding)
            logits, *cache = binding.get_outputs()
        yield (scores := logits.numpy())
        token = scores.argmax(-1)
    yield from (value.numpy() for value in cache)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("method", ["values", "binding"])
def test_decoding_agrees_with_onnxruntime(rng, method, place):
    model = decoder(rng)
    ours = decode(vkcompute.onnx, InferenceSession(model), place, method)
    theirs = decode(onnxruntime, onnxruntime.InferenceSession(model), "cpu", method)
    for result, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(result, expected, atol=1e-4, strict=True)


@pytest.mark.parametrize("method", ["values", "binding"])
def test_the_cache_never_crosses_the_bus(rng, device, method):
    session = InferenceSession(decoder(rng))
    list(decode(vkcompute.onnx, session, "vulkan", method))
    gc.collect()
    before = device.memory.used
    steps = decode(vkcompute.onnx, session, "vulkan", method)
    next(steps)
    with (
        mock.patch.object(device, "_upload", wraps=device._upload) as uploads,
        mock.patch.object(device._faults, "download", wraps=device._faults.download) as downloads,
    ):
        for _ in range(5):
            next(steps)
    assert [call.args[0].nbytes for call in uploads.call_args_list] == [8] * 5
    sizes = [[x.destination.size for x in call.args[0]] for call in downloads.call_args_list]
    assert sizes == [[200]] * 5
    del steps, uploads, downloads
    gc.collect()  # the mocks hold what they were given, in cycles
    assert device.memory.used == before


@pytest.mark.parametrize("name", ["InferenceSession", "IOBinding", "OrtValue"])
def test_parameters_are_onnxruntimes(name):
    ours, theirs = getattr(vkcompute.onnx, name), getattr(onnxruntime, name)
    for method in {name for name in vars(ours) if name[0] != "_"} - {"tensor"}:
        given, expected = (
            [(p.name, p.default) for p in inspect.signature(getattr(x, method)).parameters.values()]
            for x in (ours, theirs)
        )
        assert given == expected[: len(given)]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "i8", "u8", "f2", "f4"])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_a_value_describes_itself_as_onnxruntimes_does(rng, place, dtype, shape):
    array = np.asarray(rng.integers(0, 9, shape), dtype)
    theirs = onnxruntime.OrtValue.ortvalue_from_numpy(array)
    values = [
        OrtValue.ortvalue_from_numpy(array, place),
        OrtValue.ortvalue_from_shape_and_type(shape, array.dtype.type, place),
        OrtValue.ortvalue_from_shape_and_type(list(shape), theirs.element_type(), place, 0),
    ]
    for value in values[1:]:
        assert not value.numpy().any()
        value.update_inplace(array)
    for value in values:
        for method in ["shape", "data_type", "element_type", "tensor_size_in_bytes", "is_tensor"]:
            assert getattr(value, method)() == getattr(theirs, method)()
        assert value.device_name() == place and value.has_value()
        for result in (value.numpy(), np.asarray(value), value.tensor().numpy()):
            np.testing.assert_array_equal(result, array, strict=True)


def test_what_a_value_shares(device):
    array, tensor = X.copy(), vc.asarray(X)
    shared, copied = (OrtValue.ortvalue_from_numpy(array, place) for place in ("cpu", "cuda"))
    array[0] = 9
    np.testing.assert_array_equal(shared.numpy(), array)
    np.testing.assert_array_equal(copied.numpy(), X)
    assert OrtValue.ortvalue_from_numpy(X, "gpu", device).tensor().device is device
    OrtValue(tensor).update_inplace(shared)
    np.testing.assert_array_equal(tensor.numpy(), array)


@pytest.mark.parametrize("target", PLACES)
@pytest.mark.parametrize("source", PLACES)
def test_updates_and_feeds(session, source, target):
    value = OrtValue.ortvalue_from_numpy(X.copy(), target)
    (earlier,) = session.run_with_ort_values(["z"], {"x": value})
    value.update_inplace(OrtValue.ortvalue_from_numpy(X.T + 1, source))
    np.testing.assert_array_equal(session.run(["z"], {"x": value})[0].ravel(), -X.T.ravel() - 1)
    np.testing.assert_array_equal(earlier.numpy(), -X)
    for wrong in (X[0], X.astype(np.int32)):
        with pytest.raises(vc.ValidationError, match=r"shape \[2, 3\] .* cannot be updated with"):
            value.update_inplace(wrong)


@pytest.mark.parametrize("place", PLACES)
def test_a_binding_behaves_as_onnxruntimes(session, place):
    def story(library, session, place):
        x, binding = X.copy(), session.io_binding()
        binding.bind_cpu_input("x", x)
        binding.bind_output("z", place)
        binding.bind_output("y", place)
        session.run_with_iobinding(binding)
        values, copies = binding.get_outputs(), binding.copy_outputs_to_cpu()
        yield from (value.numpy().copy() for value in values)
        x += 1
        given = library.OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32, place)
        binding.bind_ortvalue_output("z", given)
        binding.synchronize_inputs()
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        yield from (value.numpy().copy() for value in (*values, given, *binding.get_outputs()))
        yield from copies
        binding.clear_binding_outputs()
        binding.bind_output("y")
        session.run_with_iobinding(binding)
        yield from binding.copy_outputs_to_cpu()

    theirs = story(
        onnxruntime, onnxruntime.InferenceSession(parse(PAIR).SerializeToString()), "cpu"
    )
    np.testing.assert_array_equal(list(story(vkcompute.onnx, session, place)), list(theirs))


@pytest.mark.parametrize("make", [np.array, vc.asarray, lambda x: vc.asarray(x.T.copy()).T])
def test_an_output_may_be_written_over_an_input(session, make):
    state, binding = make(X), IOBinding(session)
    binding.bind_ortvalue_input("x", OrtValue(state))
    binding.bind_ortvalue_output("y", OrtValue(state))
    binding.bind_output("z")
    for _ in range(3):
        session.run_with_iobinding(binding)
    np.testing.assert_array_equal(np.asarray(state), 8 * X)
    np.testing.assert_array_equal(binding.copy_outputs_to_cpu(), [8 * X, -4 * X])


def test_a_bound_value_is_updated_whether_or_not_its_tensor_is_held(session):
    state, binding = OrtValue.ortvalue_from_numpy(X, "vulkan"), session.io_binding()
    binding.bind_ortvalue_input("x", state)
    binding.bind_ortvalue_output("y", state)
    session.run_with_iobinding(binding)
    held = state.tensor()
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal([state.numpy(), held.numpy()], [4 * X] * 2)


def test_an_output_follows_the_shape_of_its_input(session):
    binding, values = session.io_binding(), []
    binding.bind_output("z", "vulkan")
    for rows in (1, 2):
        binding.bind_cpu_input("x", X[:rows])
        session.run_with_iobinding(binding)
        values += binding.get_outputs()
    assert [value.numpy().tolist() for value in values] == [(-X[:1]).tolist(), (-X).tolist()]


def test_values_as_shapes_and_overrides():
    graph = "(float[2, 3] x, int64[2] s) => (float[?, ?] y) { y = Reshape(x, s) }"
    session = InferenceSession(parse(graph, s=[1, 6]))
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_ortvalue_input("s", OrtValue(vc.asarray([3, 2])))
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(binding.get_outputs()[0], X.reshape(3, 2))


def test_an_index_out_of_range_is_raised_by_the_next_read(rng):
    past = np.zeros((1, 8), np.float32)
    feeds = {"token": np.array([50]), "past_keys": past, "past_values": past}
    values = {name: OrtValue(x) for name, x in feeds.items()}
    logits, *_ = InferenceSession(decoder(rng)).run_with_ort_values(None, values)
    with pytest.raises(IndexError):
        logits.numpy()


@pytest.mark.parametrize("place", PLACES)
def test_bad_bindings(session, place):
    binding, value = session.io_binding(), OrtValue.ortvalue_from_numpy(X.copy(), place)
    foreign = onnxruntime.OrtValue.ortvalue_from_numpy(X)

    def refuses(error, message, method, *arguments):
        with pytest.raises(error, match=message):
            method(*arguments)

    refuses(vc.ValidationError, r"not among the inputs, \['x'\]", binding.bind_cpu_input, "y", X)
    refuses(vc.ValidationError, "not among the outputs", binding.bind_output, "x")
    refuses(ValueError, "got 'npu'", binding.bind_output, "y", "npu")
    refuses(TypeError, "got onnxruntime", binding.bind_ortvalue_input, "x", foreign)
    refuses(TypeError, "got dict", session.run_with_iobinding, {})
    refuses(
        ValueError, "another session", InferenceSession(parse(PAIR)).run_with_iobinding, binding
    )
    refuses(NotImplementedError, "no raw pointers", value.data_ptr)
    for method in (binding.bind_input, binding.bind_output):
        refuses(NotImplementedError, "no raw pointers", method, "x", place, 0, "f4", [2, 3], 4096)
    refuses(vc.ValidationError, "no output is bound", session.run_with_iobinding, binding)
    binding.bind_output("z")
    refuses(RuntimeError, "'z' has no value yet", binding.copy_outputs_to_cpu)
    binding.bind_ortvalue_output("y", value)
    binding.bind_cpu_input("x", X[:1])
    refuses(
        vc.ValidationError, r"'y' is float32 of shape \[1, 3\]", session.run_with_iobinding, binding
    )
    binding.clear_binding_inputs()
    refuses(vc.ValidationError, "'x' .* is missing", session.run_with_iobinding, binding)
    np.testing.assert_array_equal(value.numpy(), X)


def test_types_that_a_value_cannot_have():
    assert OrtValue.ortvalue_from_numpy(np.ones(2)).data_type() == "tensor(double)"
    with pytest.raises(TypeError, match="on the device cannot have the element type float64"):
        OrtValue.ortvalue_from_numpy(np.ones(2), "vulkan")
    with pytest.raises(TypeError, match="element type 8"):
        OrtValue.ortvalue_from_shape_and_type([1], onnx.TensorProto.STRING)
    with pytest.raises(TypeError, match="element type complex128"):
        OrtValue.ortvalue_from_numpy(np.ones(2, complex))
    with pytest.raises(TypeError, match="got list"):
        OrtValue.ortvalue_from_numpy([1.0])
