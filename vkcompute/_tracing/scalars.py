"""A shortcut for loops in which a scalar or a kernel's push constants are new on every call."""

import copy
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from .._device.device import Device
from .._hooks.shader import LinkedShader
from .._kernels.user import UserShader
from .._planning.plan import Plan
from .._runtime.interface import Dispatch
from .calls import Arguments, Trace, traced
from .record import scalar_bits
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
    return _traced_for_any((int, float), _with_scalar, function)


def traced_for_any_push_constants(
    function: Callable[_Parameters, _Result],
) -> Callable[_Parameters, _Result]:
    """The same for a body that runs one user's kernel, on its one `bytes` argument."""
    return _traced_for_any((bytes,), _with_push_constants, function)


def _traced_for_any(
    kinds: tuple[type, ...],
    rewrite: Callable[[Plan, Any], list[Dispatch] | None],
    function: Callable[_Parameters, _Result],
) -> Callable[_Parameters, _Result]:
    """`rewrite` gives a plan's dispatches for another value of the one argument of these kinds."""

    def make_trace(function: Callable[..., Any], arguments: Arguments, device: Device) -> Trace:
        args, kwargs = arguments
        changing = [value for value in args if type(value) in kinds]
        if len(changing) != 1 or kwargs:
            return Trace(function, arguments, device)
        signature: list[Any] = [make_trace]
        describe([type(value) if type(value) in kinds else value for value in args], signature, {})
        key = tuple(signature)
        template: Trace | None = device._plans.find(key)
        if template is None or (dispatches := rewrite(template.plan, *changing)) is None:
            template = Trace(function, arguments, device)
            device._plans.remember(key, template)
            return template
        trace = copy.copy(template)
        trace.plan = template.plan.with_dispatches(dispatches)
        return trace

    return traced(function, make_trace=make_trace)


def _with_scalar(plan: Plan, scalar: float) -> list[Dispatch] | None:
    """Scalars come first among the push constants that follow the kernel's own."""
    if plan.scalar_dtype is None:
        return None
    word = scalar_bits(scalar, plan.scalar_dtype).to_bytes(4, "little")
    changed = []
    for dispatch in plan.schedule.dispatches:
        assert isinstance(dispatch.shader, LinkedShader)
        words, start = dispatch.push_constants, 4 * len(dispatch.shader.variant.push_constants)
        changed.append(dispatch._replace(push_constants=words[:start] + word + words[start + 4 :]))
    return changed


def _with_push_constants(plan: Plan, block: bytes) -> list[Dispatch]:
    return [
        d._replace(push_constants=block) if isinstance(d.shader, UserShader) else d
        for d in plan.schedule.dispatches
    ]
