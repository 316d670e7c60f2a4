"""`vkcompute.compile`."""

import functools
from collections.abc import Callable
from types import MethodType
from typing import Any, ParamSpec, TypeVar

from .tracing import Traces, call

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_TRACES_PER_FUNCTION = 64


class _Compiled:
    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._traces = Traces(_TRACES_PER_FUNCTION)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return call(self._function, self._traces, args, kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        return self if instance is None else MethodType(self, instance)


def compile(fn: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Fuse all that `fn` does into the fewest dispatches, and replay them on later calls.

    `fn` is traced once for each signature: the shapes, dtypes, strides and device of its tensors,
    and the values of its other arguments. Tensors that it captures are read afresh on each call.
    """
    if not callable(fn):
        raise TypeError(f"compile takes a function: got {fn!r}")
    return _Compiled(fn)
