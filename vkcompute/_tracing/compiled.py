"""`vkcompute.compile`."""

import functools
import sys
import weakref
from collections.abc import Callable, Hashable
from types import MethodType
from typing import Any, NamedTuple, ParamSpec, TypeVar

from .._base.lru import LruCache
from .._device.device import Device
from .._planning.schedule import fusion_is_on
from .._runtime.info import DeviceInfo
from .calls import (
    Arguments,
    Trace,
    check_no_array_is_written,
    common_device,
    graph_of,
    record_call,
    uploaded,
)
from .captures import Captures, watched_trace
from .graph import recording
from .trees import Identity, describe, leaves, outer_state

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_TRACES_PER_FUNCTION = 64


class _Entry(NamedTuple):
    trace: Trace
    planned_for: DeviceInfo
    captures: Captures
    watchers: list[weakref.ref[Any]]
    """Each drops the entry when an object in its signature dies."""


class _Compiled:
    __slots__ = ("__dict__", "__weakref__", "_entries")
    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._entries: LruCache[Hashable, _Entry] = LruCache(_TRACES_PER_FUNCTION)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        arguments = given = (args, kwargs)
        if (graph := recording.get()) is not None:
            return record_call(graph, self.__wrapped__, arguments)
        signature, storages = _signature(arguments)
        device = common_device(storages, None)
        if device is None:
            if (graph := graph_of(storages)) is not None:
                return record_call(graph, self.__wrapped__, arguments)
            arguments = uploaded(given, storages, None)
            originals = (part for part in signature if type(part) is Identity)
            copied, storages = _signature(arguments)
            signature = [next(originals) if type(part) is Identity else part for part in copied]
            device = next(iter(storages)).device
        trace = self._trace((device, fusion_is_on(), *signature), given, arguments, device)
        if arguments is not given and trace.plan.updated_arguments:
            check_no_array_is_written(given, list(storages), trace)
        return trace.run(list(storages))

    def _trace(
        self, key: tuple[Hashable, ...], given: Arguments, arguments: Arguments, device: Device
    ) -> Trace:
        entry, info = self._entries.find(key), device._runtime.info
        if entry is None or entry.planned_for is not info or not entry.captures.are_unchanged():
            checked = functools.partial(_call_checked, self.__wrapped__)
            roots = [self.__wrapped__, *outer_state(given)]
            trace, captures = watched_trace(lambda: Trace(checked, arguments, device), roots)
            entry = _Entry(trace, info, captures, _watchers(self._entries, key))
            self._entries.remember(key, entry)
        return entry.trace

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Traces stay behind: they belong to this process's devices."""
        function = self.__wrapped__
        name: str = getattr(self, "__qualname__", "")
        module: Any = sys.modules.get(self.__module__)
        if (
            functools.reduce(lambda x, part: getattr(x, part, None), name.split("."), module)
            is self
        ):
            if self.__module__ != "__main__":
                return name
            # Another process may not have this script, so cloudpickle must see the function
            # itself. Plain pickle finds it by name, which the decorator has taken.
            function.__qualname__ = f"{name}.__wrapped__"
        return compile, (function,)

    def __repr__(self) -> str:
        return f"vkcompute.compile({self.__wrapped__!r})"


def _signature(arguments: Any) -> tuple[list[Any], dict[Any, int]]:
    args, kwargs = arguments
    signature: list[Any] = []
    storages: dict[Any, int] = {}
    describe((*args, kwargs) if kwargs else args, signature, storages)
    return [len(args), *signature], storages


def _watchers(entries: LruCache[Hashable, _Entry], key: tuple[Any, ...]) -> list[weakref.ref[Any]]:
    cache = weakref.ref(entries)

    def forget(_: object) -> None:
        if (entries := cache()) is not None:
            entries.pop(key, None)

    parts = (part.reference if type(part) is Identity else part for part in key)
    objects = (part() for part in parts if isinstance(part, weakref.ref))
    return [weakref.ref(value, forget) for value in objects if value is not None]


def _call_checked(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The function gets copies of its containers, so the caller would miss a change to one."""
    containers = [(value, leaves(value)) for value in (*args, *kwargs.values())]
    result = function(*args, **kwargs)
    returned = [result, *result] if isinstance(result, tuple | list) else [result]
    for container, before in containers:
        is_changed = list(map(id, leaves(container))) != list(map(id, before))
        if is_changed and not any(container is value for value in returned):
            raise TypeError(
                f"a compiled function changed the {type(container).__name__} that it was given, "
                "which its caller would not see. Return it, or write into the tensors in place"
            )
    return result


def compile(fn: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Fuse all that `fn` does into the fewest dispatches, and replay them on later calls.

    `fn` is traced once for each signature: the shapes, dtypes, strides and device of its tensors,
    and the values of its other arguments. Tensors that it captures are read afresh on each call.
    """
    if not callable(fn):
        raise TypeError(f"compile takes a function: got {fn!r}")
    return _Compiled(fn)
