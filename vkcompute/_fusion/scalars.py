"""A shortcut for `x * rate` in a loop, where the scalar is new on every call."""

import copy
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from .._device import Device
from .._kernels.shader import LinkedShader
from .._runtime.interface import Dispatch
from .record import scalar_bits
from .tracing import Arguments, Trace, traced
from .trees import describe

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def traced_for_any_scalar(
    function: Callable[_Parameters, _Result],
) -> Callable[_Parameters, _Result]:
    """Like `traced`, but a new value of a Python scalar only changes an earlier plan's constants.

    The body must be one element-wise operation that hands the scalar to `record.constant` as it
    is, and depends on nothing but its type.
    """
    return traced(function, make_trace=_adapted_trace)


def _adapted_trace(function: Callable[..., Any], arguments: Arguments, device: Device) -> Trace:
    args, kwargs = arguments
    scalars = [value for value in args if type(value) in (int, float)]
    if len(scalars) != 1 or kwargs:
        return Trace(function, arguments, device)
    signature: list[Any] = [_adapted_trace, function]
    describe([type(value) if value is scalars[0] else value for value in args], signature, {})
    key = tuple(signature)
    template: Trace | None = device._plans.find(key)
    if template is None or template.plan.scalar_dtype is None:
        template = Trace(function, arguments, device)
        device._plans.remember(key, template)
        return template
    plan, bits = template.plan, scalar_bits(scalars[0], template.plan.scalar_dtype)
    trace = copy.copy(template)
    trace.plan = plan.with_dispatches([_with_scalar(d, bits) for d in plan.schedule.dispatches])
    return trace


def _with_scalar(dispatch: Dispatch, bits: int) -> Dispatch:
    """Scalars come first among the push constants that follow the kernel's own."""
    assert isinstance(dispatch.shader, LinkedShader)
    words, start = dispatch.push_constants, 4 * len(dispatch.shader.variant.push_constants)
    changed = words[:start] + bits.to_bytes(4, "little") + words[start + 4 :]
    return dispatch._replace(push_constants=changed)
