"""Finding NumPy's names here, and what to say about those that are missing or were not used."""

import difflib
import functools
import inspect
import sys
from typing import Any

import numpy as np

from .. import _numpy
from .._base.callers import called_function
from .._tensor.tensor import Tensor

NAMES = {n: x for n, x in vars(_numpy).items() if n[0] != "_" and not inspect.ismodule(x)}

_ELEMENTWISE = "write the function with `where` and arithmetic, and fuse it with `compile`"
# Where the nearest thing is not the nearest spelling.
_ADVICE = {
    "alltrue": "use `all`",
    "asmatrix": "use `atleast_2d`, and `@` for products",
    "bmat": "use `block`",
    "frompyfunc": _ELEMENTWISE,
    "in1d": "use `isin`",
    "ma": "use `where`, or NaN and `nanmean` with its kin",
    "matrix": "use `atleast_2d`, and `@` for products",
    "memmap": "use `load`, which copies the file to the device",
    "ndenumerate": "use `ndindex`",
    "nditer": "use `ndindex`, or a tensor's `flat`",
    "poly1d": "use `polyval`",
    "polynomial": "use `polyval` and `polyfit`",
    "sometrue": "use `any`",
    "vectorize": _ELEMENTWISE,
}


def find(name: str) -> Any:
    if name not in NAMES:
        raise AttributeError(_absence(name))
    return NAMES[name]


@functools.lru_cache(256)  # libraries probe with `hasattr`, in each call
def _absence(name: str) -> str:
    is_numpys = name in dir(np)
    spelt = {x.lower(): x for x in sorted(dir(sys.modules["vkcompute"])) if not x.startswith("_")}
    close = difflib.get_close_matches(name.lower(), spelt, n=1, cutoff=0 if is_numpys else 0.6)
    parts = [f"module 'vkcompute' has no attribute {name!r}"]
    if is_numpys:
        parts.append("NumPy has it, but vkcompute does not: `x.numpy()` gives an array for it")
    if name in _ADVICE:
        parts.append(f"On the device, {_ADVICE[name]}")
    elif close:
        parts.append(f"The nearest name here is `{spelt[close[0]]}`")
    return ". ".join(parts)


def hidden_download(x: Tensor) -> RuntimeError:
    """For `transfer_guard`, from `x.__array__`."""
    function, ours = called_function(), sys.modules["vkcompute"]
    advice = "Call `numpy()` on the tensor if you mean that"
    path = function.split(".")[1:]
    counterpart: Any = ours
    for name in path:
        counterpart = getattr(counterpart, name, None)
    if path[-1] == "__array__":
        function = "a conversion to a NumPy array"
    elif counterpart is not None and path[-1] not in ("array", "asarray", "asanyarray"):
        advice = f"Use vkcompute.{'.'.join(path)}, which runs on the device"
    return RuntimeError(
        f"{function} would download a tensor of shape {x.shape} inside transfer_guard. {advice}"
    )
