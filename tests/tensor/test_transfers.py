"""No copy between the host and a device is hidden."""

import pickle
import threading
import warnings

import numpy as np
import pytest
from scipy import ndimage

import vkcompute as vc

A = np.arange(6, dtype=np.float32).reshape(2, 3)
# They download their argument, and some would use a method of the same name if it let them.
ON_THE_HOST = {
    "dot": lambda x: np.dot(x, A.T),
    "sort": lambda x: np.sort(x),
    "concatenate": lambda x: np.concatenate([x, x]),
    "clip": lambda x: np.clip(x, 1, 2),
    "cumsum": lambda x: np.cumsum(x),
    "moveaxis": lambda x: np.moveaxis(x, 0, 1),
    "reshape": lambda x: np.reshape(x, -1),
    "squeeze": lambda x: np.squeeze(x),
    "transpose": lambda x: np.transpose(x),
    "fft.fft": lambda x: np.fft.fft(x),
}


@pytest.mark.parametrize("name", ON_THE_HOST)
def test_numpy_computes_on_the_host_in_plain_sight(name):
    x, call = vc.asarray(A), ON_THE_HOST[name]
    with vc.profile() as profile:
        result = call(x)
    assert type(result) is np.ndarray
    np.testing.assert_array_equal(result, call(A))
    assert {(t.direction, t.bytes, t.cause) for t in profile.transfers} == {
        ("download", 24, f"numpy.{name}")
    }
    with vc.transfer_guard(), pytest.raises(RuntimeError, match=f"Use vkcompute.{name},"):
        call(x)


def test_the_guard_refuses_conversions_and_allows_what_is_asked_for():
    x = vc.asarray(A)
    with vc.transfer_guard():
        for call, message in (
            (lambda: np.asarray(x), r"numpy.asarray would .* Call `numpy\(\)`"),
            (lambda: ndimage.laplace(x), "scipy.ndimage.laplace would"),
            (lambda: A.copy().__setitem__(..., x), "a conversion to a NumPy array would"),
        ):
            with pytest.raises(RuntimeError, match=message):
                call()
        assert x.numpy().tolist() == x.tolist() == pickle.loads(pickle.dumps(x)).tolist()
        assert float(np.sum(x)) == x.sum().item() == 15 and str(x) == str(A)
        elsewhere = []
        thread = threading.Thread(target=lambda: elsewhere.append(np.asarray(x)))
        thread.start()
        thread.join()
    np.testing.assert_array_equal(elsewhere, [np.asarray(x)])


def test_a_profile_lists_transfers():
    with vc.profile() as profile:
        x = vc.asarray(A)
        y = x + A[0]
        y.numpy(), y.numpy()
    y.numpy()
    assert [(t.direction, t.bytes) for t in profile.transfers] == [
        *[("upload", 24), ("upload", 12)],
        *[("download", 24)] * 2,
    ]
    assert "2 downloads of 48 bytes by vkcompute.Tensor.numpy\n" in str(profile)
    assert "1 upload of 24 bytes by vkcompute.asarray\n" in str(profile)


def test_narrowing_warns_of_overflow():
    for call in (
        lambda: vc.asarray([1.0, -1e39]),
        lambda: vc.asarray(np.array([1e300j])).imag,
        lambda: vc.ones(1) * np.array([1e300]),
    ):
        with pytest.warns(RuntimeWarning, match="overflows to infinity") as caught:
            assert np.isinf(call().numpy()[-1])
        assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        vc.asarray([np.inf, np.nan, 3e38, 1e-300])
