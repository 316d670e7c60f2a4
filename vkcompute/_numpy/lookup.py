"""Finding NumPy's names here, for `vkcompute.__getattr__` and the transfer guard."""

import inspect
import sys
from typing import Any

from .. import _numpy
from .._base.callers import called_function
from .._base.missing import refuse
from .._tensor.tensor import Tensor

NAMES = {n: x for n, x in vars(_numpy).items() if n[0] != "_" and not inspect.ismodule(x)}


def find(name: str) -> Any:
    return NAMES[name] if name in NAMES else refuse("vkcompute", name)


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
