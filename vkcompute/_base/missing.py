"""What to say about a name that one of NumPy's modules may have, and ours lacks."""

import functools
import importlib
import sys
from typing import NoReturn

# Where the nearest thing is not the nearest spelling.
_ADVICE = {
    **dict.fromkeys(("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"), "use `default_rng`"),
    "alltrue": "use `all`",
    "asmatrix": "use `atleast_2d`, and `@` for products",
    "bmat": "use `block`",
    "frompyfunc": "write the function with `where` and arithmetic, and fuse it with `compile`",
    "in1d": "use `isin`",
    "ma": "use `where`, or NaN and `nanmean` with its kin",
    "matrix": "use `atleast_2d`, and `@` for products",
    "memmap": "use `load`, which copies the file to the device",
    "nditer": "use `ndindex`, or a tensor's `flat`",
    "polynomial": "use `polyval` and `polyfit`",
    "sometrue": "use `any`",
}


def refuse(module: str, name: str) -> NoReturn:
    """For a module's `__getattr__`."""
    message = f"module {module!r} has no attribute {name!r}"
    raise AttributeError(message if name.startswith("_") else message + _advice(module, name))


@functools.lru_cache(256)  # libraries probe with `hasattr`, in each call
def _advice(module: str, name: str) -> str:
    import difflib

    is_numpys = name in dir(importlib.import_module(module.replace("vkcompute", "numpy")))
    spelt = {x.lower(): x for x in dir(sys.modules[module]) if not x.startswith("_")}
    close = difflib.get_close_matches(name.lower(), spelt, n=1, cutoff=0 if is_numpys else 0.6)
    text = ". NumPy has it, but vkcompute does not: `x.numpy()` gives an array for it" * is_numpys
    if name in _ADVICE:
        return f"{text}. On the device, {_ADVICE[name]}"
    return f"{text}. The nearest name here is `{spelt[close[0]]}`" if close else text
