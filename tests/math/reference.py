"""Inputs that reach every part of a float function, and errors in units of the last place."""

import numpy as np

import vkcompute as vc

TINY, LARGEST = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)
_MAGNITUDES = [0, TINY, 1e-30, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 7, 88, 2**23 + 1, 2**24, 1e30, LARGEST]
SPECIAL = np.float32([*_MAGNITUDES, np.inf, *(-float(x) for x in _MAGNITUDES), -np.inf, np.nan])


def floats(rng, count):
    """Normal float32s of every size, those of everyday sizes, and those close to 1 and -1."""
    signs = rng.choice([-1, 1], count)
    return np.float32(
        np.concatenate(
            [
                signs * 2 ** rng.uniform(-126, 127.99, count),
                signs * 2 ** rng.uniform(-14, 14, count),
                rng.uniform(-2, 2, count),
                rng.uniform(-12, 12, count),
                rng.uniform(-100, 100, count),
                signs * (1 + rng.choice([-1, 1], count) * 2 ** rng.uniform(-24, -1, count)),
            ]
        )
    )


def edge_integers(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    limits = np.iinfo(dtype)
    near = [2**n + step for n in (1, 3, 4, 5, 6, 24, 31, 32, 53) for step in (-1, 0, 1)]
    values = {0, *near, *(-n for n in near), limits.min, limits.min + 1, limits.max - 1, limits.max}
    return np.array(sorted(n for n in values if limits.min <= n <= limits.max), dtype)


def all_pairs(a, b):
    return tuple(grid.ravel() for grid in np.meshgrid(a, b))


def on_device(functions, *arrays):
    """Each function of the arrays. They run together, as pipelines are slow to build."""
    together = vc.compile(lambda *tensors: [function(*tensors) for function in functions])
    return [result.numpy() for result in together(*map(vc.asarray, arrays))]


def ulp_errors(actual, exact):
    """Infinite where a NaN, an infinity or the sign of a zero is wrong.

    A float32 below the smallest normal one may be zero.
    """
    with np.errstate(all="ignore"):
        limits = np.finfo(actual.dtype)
        rounded = exact.astype(actual.dtype)
        exponents = np.frexp(np.clip(abs(exact), float(limits.tiny), float(limits.max)))[1]
        errors = abs(actual - exact) / 2.0 ** (exponents - 1 - limits.nmant)
    errors[np.isnan(errors)] = np.inf
    errors[(np.isinf(rounded) & (actual == rounded)) | (np.isnan(exact) & np.isnan(actual))] = 0
    errors[(abs(exact) < TINY) & (abs(actual) <= TINY)] = 0
    errors[(exact == 0) & ((actual != 0) | (np.signbit(actual) != np.signbit(exact)))] = np.inf
    return errors


def assert_within(ulps, actual, exact, *inputs, name=""):
    excess = ulp_errors(actual, exact) - ulps
    worst = np.argmax(excess)
    assert excess[worst] <= 0, (
        f"{name}{tuple(x[worst] for x in inputs)} is {actual[worst]!r}, not {exact[worst]!r}: "
        f"{excess[worst]:.3g} ULP past the bound"
    )
