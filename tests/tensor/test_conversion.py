import copy
import operator
import pickle
import pickletools
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same, random_array
from vkcompute._base.dtypes import DTYPES

ARRAY = np.arange(12, dtype=np.int16).reshape(3, 4)
QUANTIZED = vc.TensorInfo((2, 3), "uint8", quantization=vc.Quantization(0.5, 3))


@pytest.fixture
def other_device(device):
    """The same GPU under the other runtime, or else another GPU."""
    if len(vc.devices()) > 1:
        return vc.Device(next(info for info in vc.devices() if info != device.info))
    pytest.importorskip("kp")
    return vc.Device(device.info, runtime="direct" if device.runtime == "kompute" else "kompute")


@pytest.mark.parametrize("convert", [vc.asarray, vc.from_dlpack])
def test_any_numpy_array(convert, tmp_path):
    np.save(tmp_path / "é b.npy", ARRAY)
    unaligned = np.frombuffer(b"\0" + ARRAY.tobytes(), np.int16, offset=1)
    mapped = np.load(tmp_path / "é b.npy", mmap_mode="r")
    arrays = [ARRAY[::-1, ::-2], np.broadcast_to(ARRAY, (2, 3, 4)), np.asfortranarray(ARRAY)]
    for array in (*arrays, ARRAY.astype(">i2"), unaligned, mapped, ARRAY[:0], ARRAY[1, 1, ...]):
        assert_same(convert(array), np.array(array, np.int16))


def test_lists_and_scalars():
    assert_same(vc.asarray([[1, 2], (3, 4)]), np.array([[1, 2], [3, 4]]))
    assert_same(vc.asarray([0.1, 1e300]), np.float32([0.1, np.inf]))
    assert_same(vc.asarray(True), np.array(True))
    assert_same(vc.asarray([]), np.float32([]))
    assert_same(vc.asarray(range(3), vc.uint8), np.uint8([0, 1, 2]))


def test_lists_of_tensors_stay_on_the_device():
    def nested(x):
        return vc.asarray([[x[0], x[1]], [x[2], [9, 9, 9, 9]]], dtype="int32")

    expected = np.int32([[ARRAY[0], ARRAY[1]], [ARRAY[2], [9] * 4]])
    assert_same(nested(vc.asarray(ARRAY)), expected)
    assert_same(vc.compile(nested)(ARRAY), expected)


def test_copy_argument():
    x = vc.asarray(ARRAY)
    assert vc.asarray(x) is vc.asarray(x, "int16", x.device, copy=False) is x
    for copied in (vc.asarray(x, copy=True), vc.astype(x, x.dtype), copy.copy(x), copy.deepcopy(x)):
        copied[...] = 0
    assert_same(x, ARRAY)
    for call in (lambda: vc.asarray(x, "int8", copy=False), lambda: vc.asarray(ARRAY, copy=False)):
        with pytest.raises(ValueError, match="copy is False"):
            call()


def test_a_tensor_does_not_see_later_changes_to_its_source():
    array = ARRAY.copy()
    x = vc.asarray(array)
    array[...] = 0
    x.numpy()[...] = 0
    assert_same(x, ARRAY)


@pytest.mark.parametrize(
    ("error", "value"),
    [
        (TypeError, ["a"]),
        (TypeError, None),
        (TypeError, np.ma.masked_equal([1, 2], 1)),
        (ValueError, [[1], [1, 2]]),
    ],
)
def test_what_no_tensor_can_hold(error, value):
    with pytest.raises(error):
        vc.asarray(value)


def test_upload_makes_no_host_copy(device):
    array = np.ones(1 << 22, np.float32)
    vc.asarray(array)  # Kompute makes each new buffer from a host array
    device.synchronize()
    tracemalloc.start()
    try:
        vc.asarray(array)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < array.nbytes // 8


def test_dlpack_and_torch():
    torch = pytest.importorskip("torch")
    source = torch.from_numpy(ARRAY).T
    assert_same(vc.asarray(source), ARRAY.T)
    x = vc.from_dlpack(source)
    np.testing.assert_array_equal(np.from_dlpack(x, device="cpu"), ARRAY.T, strict=True)
    assert x.__dlpack_device__() == (7, x.device.info.index)
    with pytest.raises(BufferError, match="copy on the host"):
        np.from_dlpack(x)
    with pytest.raises(BufferError, match=r"torch\.from_numpy"):
        torch.from_dlpack(x, device="cpu")
    with pytest.raises(BufferError, match="copy is False"):
        vc.from_dlpack(source, copy=False)


def test_python_scalars():
    x = vc.asarray([-2.5, 0.0])
    assert (float(x[0]), int(x[0]), complex(x[0]), x[:1].item()) == (-2.5, -2, -2.5 + 0j, -2.5)
    assert (bool(x[0]), bool(x[1:])) == (True, False)
    assert "abc"[vc.asarray(1)] == "b"
    assert (f"{x[0]:.2f}", f"{x[0]}", f"{x}") == ("-2.50", "-2.5", "[-2.5  0. ]")
    assert (-2.5 in x, 1 in x, "a" in x) == (True, False, False)
    assert [item.item() for item in x] == x.tolist() == [-2.5, 0]
    for error, call in [(ValueError, bool), (TypeError, float), (ValueError, vc.Tensor.item)]:
        with pytest.raises(error):
            call(x)
    for call in (len, iter, operator.index):
        with pytest.raises(TypeError, match="0-d"):
            call(x[0])


@pytest.mark.parametrize("shape", [(), (0, 2), (3, 4), (5000,), (6, 7, 50), (7, 300)])
def test_text_is_numpys(rng, shape):
    array = random_array(rng, shape, "float32")
    assert str(vc.asarray(array)) == str(array)
    values = np.array2string(array, separator=", ", prefix="Tensor(")
    assert repr(vc.asarray(array)).startswith(f"Tensor({values}, ")


def test_repr():
    assert repr(vc.asarray([1, 2], "uint8")) == "Tensor([1, 2], dtype=uint8)"
    huge = vc.broadcast_to(vc.asarray(4), (2**40,))
    assert repr(huge) == f"Tensor([4, 4, 4, ..., 4, 4, 4], shape=({2**40},), dtype=int64)"
    placeholder = vc.Sketch().input(vc.TensorInfo(3, "int8"))
    assert str(placeholder) == "Tensor(<placeholder>, shape=(3,), dtype=int8)"
    captured = vc.zeros(2)
    assert "<captured>" in vc.compile(lambda: repr(captured))()


@pytest.mark.host
def test_repr_after_close():
    program = "import vkcompute as vc; x = vc.zeros(2); x.device.close(); print(x)"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.stdout == "Tensor(<device closed or lost>, shape=(2,), dtype=float32)\n"


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_pickle(rng, protocol):
    for dtype in DTYPES:
        for shape in [(), (0, 2), (3, 2)]:
            array = random_array(rng, shape, dtype)
            assert_same(pickle.loads(pickle.dumps(vc.asarray(array), protocol)), array)
    view = vc.asarray(ARRAY)[::-1, 1]
    assert_same(pickle.loads(pickle.dumps(view, protocol)), ARRAY[::-1, 1])


def test_pickle_out_of_band():
    buffers = []
    data = pickle.dumps(vc.asarray(ARRAY), 5, buffer_callback=buffers.append)
    assert [buffer.raw().nbytes for buffer in buffers] == [ARRAY.nbytes]
    assert_same(pickle.loads(data, buffers=buffers), ARRAY)
    assert not any("numpy" in str(argument) for _, argument, _ in pickletools.genops(data))


def test_a_stored_pickle_opens():
    stored = pickle.loads(Path(__file__).with_name("format_1.pickle").read_bytes())
    assert_same(stored["int16"], ARRAY)
    assert_same(stored["float32"], np.array(-1.5, np.float32))
    assert_same(stored["bool"], np.array([True, False]))
    assert stored["quantized"].info == QUANTIZED
    assert stored["quantized"].tolist() == [[1, 2, 3], [1, 2, 3]]


def test_a_newer_pickle_is_refused():
    restore, (_, fields) = vc.zeros(1).__reduce_ex__(4)
    with pytest.raises(pickle.UnpicklingError, match="upgrade vkcompute"):
        restore(4, fields)


def test_moving_elements_keeps_their_quantization():
    x = vc.allocate(QUANTIZED)
    moved = [x.copy(), x[[1, 0]], x.T.reshape(-1), vc.concat([x, x]), vc.roll(x, 1), vc.tile(x, 2)]
    for result in (*moved, pickle.loads(pickle.dumps(x))):
        assert result.info.quantization == QUANTIZED.quantization
    assert x.astype("int8").info.quantization is None


def test_moving_between_devices(device, other_device):
    x = vc.asarray(ARRAY).T
    there = x.to_device(other_device)
    assert x.to_device(device) is x
    assert_same(there, ARRAY.T)
    assert vc.allocate(QUANTIZED).to_device(other_device).info == QUANTIZED
    with other_device:
        unpickled = pickle.loads(pickle.dumps(x))
    made = [
        vc.astype(x, "int8", device=other_device),
        vc.asarray([x, x], device=other_device),
        vc.zeros_like(x, device=other_device),
        vc.arange(3, device=other_device),
        vc.linspace(0, 1, 3, device=other_device),
        vc.eye(2, device=other_device),
    ]
    followers = [vc.ones_like(there), vc.empty_like(there), ARRAY.T + there, there[[0]]]
    for tensor in (unpickled, *made, *followers, vc.concat([ARRAY.T, there]), copy.copy(there)):
        assert tensor.device is other_device


def test_two_devices_in_one_call(other_device):
    here, there = vc.zeros(2, "int32"), vc.zeros(2, "int32", device=other_device)
    for call in (
        lambda: here + there,
        lambda: here[there],
        lambda: here.__setitem__(..., there),
        lambda: vc.stack([here, there]),
        lambda: vc.compile(lambda x: x.to_device(other_device))(here),
        lambda: vc.compile(lambda x: vc.ones(2, device=other_device))(here),
    ):
        with pytest.raises(ValueError, match=r"two devices.*to_device"):
            call()
