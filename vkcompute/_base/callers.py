"""Which function the user's program is calling, for messages and profiles."""

import dis
import functools
import sys
from types import CodeType, FrameType, ModuleType
from typing import Any

_LIBRARIES = ("numpy", "scipy", "vkcompute")
_VARIABLES = ("LOAD_DEREF", "LOAD_FAST", "LOAD_GLOBAL", "LOAD_NAME")


def called_function() -> str:
    """The outermost one of NumPy, SciPy or vkcompute that is running, such as `numpy.sort`."""
    frame = outermost = sys._getframe()
    while frame.f_back is not None and _package(_module_of(frame)) in _LIBRARIES:
        frame, outermost = frame.f_back, frame
    # A frame does not tell a decorated function's name, and one in C has none at all.
    callee = _callee(frame)
    if _package(module := str(getattr(callee, "__module__", ""))) in _LIBRARIES:
        return f"{_public(module)}.{getattr(callee, '__qualname__', outermost.f_code.co_name)}"
    name = outermost.f_code.co_qualname.replace("ArrayMethods", "Tensor")
    return f"{_public(_module_of(outermost))}.{name}"


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _package(module: str) -> str:
    return module.partition(".")[0]


def _public(module: str) -> str:
    return module.partition("._")[0].removesuffix(".lib")


def _callee(frame: FrameType) -> Any:
    """What the frame is calling, if that is spelt as a variable or a module's attribute."""
    first, *attributes = _spelling(frame.f_code, frame.f_lasti) or [""]
    value = frame.f_locals.get(first, frame.f_globals.get(first))
    for name in attributes:
        value = vars(value).get(name) if isinstance(value, ModuleType) else None
    return value


@functools.lru_cache(256)
def _spelling(code: CodeType, offset: int) -> list[str]:
    """The names in the call at `offset`: those whose source starts where the call's does."""
    *earlier, call = (step for step in dis.get_instructions(code) if step.offset <= offset)
    if "CALL" not in call.opname or call.positions is None:
        return []
    return [
        str(step.argval)
        for step in earlier
        if step.opname.startswith((*_VARIABLES, "LOAD_ATTR", "LOAD_METHOD"))
        and step.positions is not None
        and step.positions[::2] == call.positions[::2]  # the line and the column
    ]
