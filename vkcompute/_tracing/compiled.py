"""`vkcompute.compile`."""

import functools
import sys
import weakref
from collections.abc import Callable, Hashable
from types import MethodType
from typing import Any, ParamSpec, TypeVar

from .._base.lru import LruCache
from .._device.device import Device
from .._planning.schedule import fusion_is_on
from .._runtime.info import DeviceInfo
from .calls import (
    Trace,
    check_no_array_is_written,
    common_device,
    graph_of,
    record_call,
    uploaded,
)
from .graph import recording
from .state import State
from .trees import Identity, describe, leaves, outer_state
from .variants import Variants

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_TRACES_PER_FUNCTION = 64


class _Compiled:
    __slots__ = ("__dict__", "__weakref__", "_entries", "_state")
    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any], state: Any) -> None:
        functools.update_wrapper(self, function, updated=())
        self._state = state
        self._entries: LruCache[Hashable, tuple[DeviceInfo, Variants]]
        self._entries = LruCache(_TRACES_PER_FUNCTION)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if (graph := recording.get()) is not None:
            return record_call(graph, self.__wrapped__, (args, kwargs))
        state = None if self._state is None else State(self._state)
        arguments = given = (args if state is None else (state.inputs, *args), kwargs)
        signature, storages = _signature(*arguments)
        device = common_device(storages, None)
        if device is None:
            if (graph := graph_of(storages)) is not None:
                return record_call(graph, self.__wrapped__, (args, kwargs))
            arguments = uploaded(given, storages, None)
            originals = (part for part in signature if type(part) is Identity)
            copied, storages = _signature(*arguments)
            signature = [next(originals) if type(part) is Identity else part for part in copied]
            device = next(iter(storages)).device
        key = (device, fusion_is_on(), *signature)
        entry = self._entries.find(key)
        if entry is None or entry[0] is not device._runtime.info:
            entry = self._new_entry(key, device)
        if (trace := entry[1].find()) is None:
            function = functools.partial(_call_checked, self.__wrapped__)
            if state is not None:
                function = functools.partial(state.call, function)
            trace = entry[1].add(
                functools.partial(Trace, function, arguments, device),
                [self.__wrapped__, *outer_state((args, kwargs))],
                () if state is None else state.containers,
            )
        if arguments is not given and trace.plan.updated_arguments:
            check_no_array_is_written(given, list(storages), trace)
        result = trace.run(list(storages))
        return result if state is None else state.update(result)

    def _new_entry(self, key: tuple[Hashable, ...], device: Device) -> tuple[DeviceInfo, Variants]:
        for old_key, (_, variants) in list(self._entries.items()):
            if variants.is_dropped:
                self._entries.pop(old_key, None)
        parts = (part.reference if type(part) is Identity else part for part in key)
        objects = (part() for part in parts if isinstance(part, weakref.ref))
        variants = Variants(x for x in objects if x is not None)
        return self._entries.remember(key, (device._runtime.info, variants))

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
        return functools.partial(compile, state=self._state), (function,)

    def __repr__(self) -> str:
        return f"vkcompute.compile({self.__wrapped__!r})"


def _signature(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], dict[Any, int]]:
    signature: list[Any] = [len(args)]
    storages: dict[Any, int] = {}
    describe((*args, kwargs) if kwargs else args, signature, storages)
    return signature, storages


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


def compile(
    fn: Callable[_Parameters, _Result], *, state: list[Any] | dict[Any, Any] | None = None
) -> Callable[_Parameters, _Result]:
    """Fuse all that `fn` does into the fewest dispatches, and replay them on later calls.

    `fn` is traced once for each signature: the shapes, dtypes, strides and device of its tensors,
    and the values of its other arguments. Tensors that it captures are read afresh on each call,
    and it is traced again when anything else that it reads has changed.

    `state` is a list or dict, or a nest of them, whose tensors and numbers `fn` reads and may
    replace. It is updated in place after each call.
    """
    if not callable(fn):
        raise TypeError(f"compile takes a function: got {fn!r}")
    if not isinstance(state, list | dict | None):
        raise TypeError(
            f"state must be a list or dict, so that it can be updated in place: got a "
            f"{type(state).__name__}. For the attributes of an object, pass `vars(object)`"
        )
    return _Compiled(fn, state)
