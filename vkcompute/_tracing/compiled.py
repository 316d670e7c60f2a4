"""`vkcompute.compile`."""

import functools
import sys
from collections.abc import Callable
from types import MethodType
from typing import Any, ParamSpec, TypeVar

from .._base.errors import warn
from .._base.lru import MemoryCache
from .._device.device import Device
from .._planning.schedule import fusion_is_on
from .._tensor.tensor import Tensor
from .calls import check_no_array_is_written, common_device, graph_of, record_call, uploaded
from .captures import STATE_ADVICE, watched_trace
from .families import Cache, Shelf, keep, new_trace, report
from .graph import recording
from .state import State
from .trace import Arguments, Trace, Tracking
from .trees import Identity, describe, leaves, outer_state

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_TRACES_PER_FUNCTION = 128
_TRACES_BEFORE_WARNING = 7  # in a row


class _Compiled:
    __slots__ = ("__dict__", "__weakref__", "_entries", "_state", "_traces_in_a_row")
    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any], state: Any) -> None:
        functools.update_wrapper(self, function, updated=())
        self._state = state
        self._entries: Cache = MemoryCache(_TRACES_PER_FUNCTION)
        self._traces_in_a_row = 0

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
        shelf = self._entries.find(key)
        if shelf is None or (trace := shelf.find()) is None:
            shelf = shelf or Shelf(key)
            make = functools.partial(self._trace, shelf, state, (args, kwargs), arguments, device)
            shelf.add(trace := new_trace(self._entries, key, make))
            keep(self._entries, key, shelf, shelf.traces)
        else:
            self._traces_in_a_row = 0
        if arguments is not given and trace.plan.updated_arguments:
            check_no_array_is_written(given, list(storages), trace)
        result = trace.run(list(storages))
        return result if state is None else state.update(result)

    def _trace(
        self,
        earlier: Shelf,
        state: State | None,
        given: Arguments,
        arguments: Arguments,
        device: Device,
        tracking: Tracking | None,
    ) -> Trace:
        function = functools.partial(_call_checked, self.__wrapped__)
        if state is not None:
            function = functools.partial(state.call, function)
        causes = [change for trace in earlier.traces[:1] for change in trace.watch.changes()]
        trace = watched_trace(
            functools.partial(Trace, function, arguments, device, tracking),
            [self.__wrapped__, *outer_state(given)],
            () if state is None else state.containers,
            is_trial=tracking is not None,
        )
        names = [f"`{n}`" for n, old in trace.watch.spoilt_by or causes if type(old) is not Tensor]
        self._traces_in_a_row += bool(names)
        if names and self._traces_in_a_row == _TRACES_BEFORE_WARNING:
            warn(
                f"each compiled call is traced anew, which is slow, because of changes to "
                f"{', '.join(names[:3])}. Pass what changes as an argument, or {STATE_ADVICE}"
            )
        return trace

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

    def __str__(self) -> str:
        return f"{self!r}: {report(self._entries)}"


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
