"""Running a compiled sketch on real tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from .._base.dtypes import DType, as_dtype
from .._base.errors import ValidationError
from .._base.layout import Layout
from .._device.device import CAPTURED_TENSOR, Storage, check_same_device
from .._planning.plan import Plan
from .._tensor.info import TensorInfo
from .._tensor.tensor import Symbolic, Tensor
from .._tensor.upload import host_array, upload
from . import record
from .calls import traced
from .graph import recording

_assign = traced(record.assign)
_ALREADY_COMPILED = (
    "a workload is already compiled, so it cannot be part of a sketch or a compiled function: "
    "call it outside, on real tensors"
)


class Port(NamedTuple):
    """An argument or a result, as the plan lays it out."""

    name: str
    layout: Layout
    dtype: DType
    info: TensorInfo | None

    @staticmethod
    def of(name: str, info: TensorInfo) -> Port:
        layout = Layout.contiguous(info.shape, info.padding)
        described = info if info.padding or info._is_quantized else None
        return Port(name, layout, as_dtype(info.dtype), described)

    @property
    def padding(self) -> int:
        return self.info.padding if self.info and self.layout.size else 0

    @property
    def extent(self) -> int:
        """The elements of its buffer that the plan may use, the last row's padding included."""
        return self.layout.span.stop + self.padding

    def tensor(self, storage: Storage | Symbolic) -> Tensor:
        return Tensor._create(storage, self.layout, self.dtype, self.info)

    def can_bind(self, tensor: Tensor) -> bool:
        """Whether each of the tensor's elements lies where the plan expects it."""
        if self.padding and tensor.info.padding != self.padding:
            return False
        return tensor._layout.offset == 0 and tensor._layout.modes == self.layout.modes

    def check(self, value: Tensor | np.ndarray[Any, Any]) -> None:
        if value.shape != self.layout.shape or value.dtype != self.dtype:
            raise ValidationError(
                f"Workload: {self.name} must be {self.dtype} of shape {self.layout.shape}: "
                f"got {value.dtype} of shape {value.shape}"
            )
        if isinstance(value, Tensor) and value._info and value._info.quantization:
            declared = self.info and self.info.quantization
            if value._info.quantization != declared:
                raise ValidationError(
                    f"Workload: {self.name} must have quantization {declared}: "
                    f"got {value._info.quantization}"
                )
        channels = self.info and self.info.channel_quantization
        if channels and isinstance(value, Tensor) and value._quantization not in (None, channels):
            raise ValidationError(f"Workload: {self.name} must have the scales that it declared")


class Workload:
    """A sketch, fused and planned for one device. `Sketch.compile` makes it."""

    def __init__(self, plan: Plan, inputs: Sequence[Port], outputs: Sequence[Port]) -> None:
        self._plan = plan
        self._inputs = tuple(inputs)
        self._outputs = tuple(outputs)

    @property
    def dispatch_count(self) -> int:
        """How many dispatches one run queues."""
        return len(self._plan.schedule.dispatches)

    @property
    def auxiliary_bytes(self) -> int:
        """The scratch memory that one run borrows from the device's pool."""
        return sum(self._plan.schedule.scratch_sizes)

    def __call__(
        self, *tensors: Any, out: Tensor | Sequence[Tensor | None] | None = None
    ) -> tuple[Tensor, ...]:
        """Queue one run on tensors or NumPy arrays, in the order of the sketch's inputs.

        The results are new tensors, except those for which `out` has one.
        """
        if recording.get() is not None:
            raise TypeError(_ALREADY_COMPILED)
        if len(tensors) != len(self._inputs):
            raise TypeError(
                f"Workload: the number of inputs must be {len(self._inputs)}: got {len(tensors)}"
            )
        plan, storages = self._plan, []
        for value, port in zip(tensors, self._inputs, strict=True):
            if (
                type(value) is Tensor
                and value._layout == port.layout
                and value._dtype is port.dtype
                and value._info == port.info
                and type(storage := value._storage) is Storage
                and storage.device is plan.device
            ):
                storages.append(storage)
        if out is not None or len(storages) < len(tensors):
            return self._run_adapted(tensors, out)
        plan.run(storages)
        return tuple(map(Port.tensor, self._outputs, storages[len(tensors) :]))

    def _run_adapted(self, values: Sequence[Any], out: Any) -> tuple[Tensor, ...]:
        """Check everything, then run with copies in place of what cannot be bound as it is."""
        plan = self._plan
        values = [self._checked_input(position, value) for position, value in enumerate(values)]
        targets = self._checked_targets(out)
        arguments = [x if isinstance(x, Tensor) else upload(x, plan.device) for x in values]
        inputs = [_storage(x) for x in arguments]
        plan.check_aliases(inputs)

        bound = [self._bindable(port, x) for port, x in zip(self._inputs, arguments, strict=True)]
        in_use = [*inputs, *(_storage(target) for target in targets if target is not None)]
        given = [
            _storage(target)
            if target is not None
            and port.can_bind(target)
            and in_use.count(_storage(target)) == 1
            and target._storage not in plan.captured
            else None
            for port, target in zip(self._outputs, targets, strict=True)
        ]
        storages = [_storage(x) for x in bound]
        plan.run(storages, given)

        for position in plan.updated_arguments:
            if bound[position] is not arguments[position]:
                _assign(arguments[position], bound[position])
        results = []
        for port, target, storage in zip(
            self._outputs, targets, storages[len(inputs) :], strict=True
        ):
            if target is not None and target._storage is not storage:
                _assign(target, port.tensor(storage))
            results.append(port.tensor(storage) if target is None else target)
        return tuple(results)

    def _checked_input(self, position: int, value: Any) -> Tensor | np.ndarray[Any, Any]:
        port, is_updated = self._inputs[position], position in self._plan.updated_arguments
        if isinstance(value, np.ndarray | np.generic) and not is_updated:
            array = host_array(value)
            port.check(array)
            return array
        return self._checked_tensor(port, value, is_written=is_updated)

    def _checked_targets(self, out: Any) -> list[Tensor | None]:
        if out is None:
            return [None] * len(self._outputs)
        targets = out if isinstance(out, tuple | list) else [out]
        if len(targets) != len(self._outputs):
            raise ValidationError(
                f"Workload: `out` must have an entry for each output, of which there are "
                f"{len(self._outputs)}: got {len(targets)}"
            )
        return [
            None if target is None else self._checked_tensor(port, target, is_written=True)
            for port, target in zip(self._outputs, targets, strict=True)
        ]

    def _checked_tensor(self, port: Port, value: Any, is_written: bool) -> Tensor:
        if not isinstance(value, Tensor):
            wanted = "a tensor, as it is written to" if is_written else "a tensor or a NumPy array"
            raise TypeError(f"Workload: {port.name} must be {wanted}: got {type(value).__name__}")
        if not isinstance(value._storage, Storage):
            raise TypeError(_ALREADY_COMPILED)
        check_same_device(self._plan.device, value.device)
        port.check(value)
        if is_written and value._layout.repeats_elements:
            raise ValidationError(f"Workload: {port.name} is written to, but is a broadcast view")
        return value

    def _bindable(self, port: Port, tensor: Tensor) -> Tensor:
        if port.can_bind(tensor):
            return tensor
        copy = port.tensor(self._plan.device._allocate(port.extent * port.dtype.itemsize))
        _assign(copy, tensor)
        return copy

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Nothing in a workload can change, except the tensors that it has captured."""
        if self._plan.captured:
            raise TypeError(CAPTURED_TENSOR)
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a workload belongs to its device and cannot be pickled: make it in each process, or "
            "use vkcompute.compile, whose functions pickle"
        )

    def __repr__(self) -> str:
        noun = "dispatch" if self.dispatch_count == 1 else "dispatches"
        return (
            f"<Workload on {self._plan.device.info.name}: {self.dispatch_count} {noun}, "
            f"{self.auxiliary_bytes:,} auxiliary bytes>"
        )

    def __str__(self) -> str:
        """One line for each dispatch: its shader, and what is fused into it."""
        lines = [
            f"{number:>4}  {dispatch.shader.name}: {dispatch.label}"
            for number, dispatch in enumerate(self._plan.schedule.dispatches, 1)
        ]
        return "\n".join([repr(self)[1:-1], *lines])


def _storage(tensor: Tensor) -> Storage:
    assert isinstance(tensor._storage, Storage)
    return tensor._storage
