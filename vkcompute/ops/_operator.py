"""What every documented operator can do, given its rules and its maths."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .._array.conversion import asarray
from .._array.creation import allocate
from .._base.errors import Status, ValidationError
from .._tensor.info import TensorInfo
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from .._tracing.graph import recording
from .._tracing.sketch import Sketch
from .._tracing.trees import describe
from ._rules import as_info, require, type_name

Input = Tensor | NDArray[Any] | None
Described = TensorInfo | Input


class Step:
    """An operator that is bound to its tensors, to be run many times."""

    def __init__(self, launch: Callable[[], object], output: Tensor) -> None:
        self._launch = launch
        self._output = output

    @property
    def output(self) -> Tensor:
        """The tensor that each run writes."""
        return self._output

    def run(self) -> Tensor:
        """Queue the operator on what the tensors hold now. Returns `output`."""
        self._launch()
        return self._output


class Operator(ABC):
    """A frozen record of attributes. A subclass gives the rules in `_infer`, and `_compute`."""

    __slots__ = ("_run",)
    _run: Callable[..., Any]
    """The traced form, once the operator has been called. It is no part of the record."""

    _inputs: ClassVar[tuple[str, ...]] = ("src",)
    _optional_inputs: ClassVar[tuple[str, ...]] = ()
    _takes_bfloat16: ClassVar[bool] = False
    _needs_out: ClassVar[bool] = False

    def validate(self, *infos: Described, out: Described = None, **named: Described) -> Status:
        """Say whether a call would be accepted. Needs no device, and does not raise."""
        try:
            self._check_call(self._in_order(infos, named), out)
        except ValidationError as error:
            return Status(str(error))
        return Status()

    def output_info(self, *infos: Described, **named: Described) -> TensorInfo:
        """Describe the result."""
        return self._check(self._in_order(infos, named), None)

    def configure_infos(
        self, *infos: Described, out: Described = None, **named: Described
    ) -> tuple[TensorInfo, ...]:
        """The inputs' descriptions and then the output's, padded as the kernel likes."""
        infos = self._in_order(infos, named)
        result = self._check(infos, out)
        with self._named_errors():
            given = [
                as_info("an input", info, self._takes_bfloat16)
                for info in infos
                if info is not None
            ]
        return tuple(replace(info, padding=self._padding(info)) for info in (*given, result))

    def __call__(self, *tensors: Input, out: Tensor | None = None, **named: Input) -> Tensor:
        """Validate, and queue the work. Returns `out`, or else a new tensor."""
        if out is not None and not isinstance(out, Tensor):
            self._refuse_output(out)
        if named:
            tensors = self._in_order(tensors, named)
        result = (getattr(self, "_run", None) or self._find_run())(out, *tensors)
        return result if out is None else out

    def configure(self, *tensors: Input, out: Tensor | None = None, **named: Input) -> Step:
        """Validate once, and return a step with `run()` and `output`. Nothing runs yet."""
        if out is not None and not isinstance(out, Tensor):
            self._refuse_output(out)
        tensors = self._in_order(tensors, named)
        device = next((x.device for x in (*tensors, out) if isinstance(x, Tensor)), None)
        inputs = [asarray(x, device=device) if isinstance(x, np.ndarray) else x for x in tensors]
        result = self._check_tensors(inputs, out)
        output = allocate(result, device) if out is None else out
        return Step(self._bind(inputs, output), output)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    @abstractmethod
    def _infer(self, *args: Any, **kwargs: Any) -> TensorInfo:
        """Check the attributes and the inputs' descriptions, and describe the result."""

    @abstractmethod
    def _compute(self, *args: Any, **kwargs: Any) -> Tensor:
        """Record the maths on valid placeholders."""

    def _find_run(self) -> Callable[..., Any]:
        signature: list[Any] = []
        try:
            describe(vars(self).values(), signature, {})
            run = _shared_run(self, *signature)
        except TypeError:  # an attribute that cannot be hashed, which the rules will refuse
            run = traced(self._record)
        object.__setattr__(self, "_run", run)
        return run

    def _record(self, out: Tensor | None, *inputs: Any) -> Tensor | None:
        info = self._check_tensors(inputs, out)
        if out is not None:
            self._store(inputs, out)
            return None
        result = self._compute(*inputs)
        described = info if info.quantization else None
        return Tensor._create(result._storage, result._layout, result.dtype, described)

    def _padding(self, info: TensorInfo) -> int:
        return 0

    def _is_read(self, name: str) -> bool:
        return True

    def _store(self, inputs: Sequence[Any], out: Tensor) -> None:
        record.assign(out, self._compute(*inputs))

    def _bind(self, inputs: Sequence[Any], out: Tensor) -> Callable[[], object]:
        call = functools.partial(self, *inputs, out=out)
        if out.size == 0 or recording.get() is not None:
            return call
        with out.device, Sketch() as sketch:
            call()
        workload = sketch.compile(out.device)
        # Inside a compiled function, a run is recorded like any other call.
        return lambda: workload() if recording.get() is None else call()

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            raise ValidationError(f"{type(self).__name__}: {error}") from None

    def _in_order(self, inputs: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        """The positional inputs, and then those that are given by name."""
        names = (*self._inputs, *self._optional_inputs)
        following = names[len(inputs) : len(inputs) + len(named)]
        with self._named_errors():
            rule = f"the inputs are {', '.join(names)}, in that order"
            given = f"{len(inputs)} inputs and the keyword {', '.join(named)}"
            require(set(following) == set(named), rule, given)
        return (*inputs, *(named[name] for name in following))

    def _refuse_output(self, out: object) -> None:
        with self._named_errors():
            require(False, "out must be a tensor on the device", type(out).__name__)

    def _check(self, inputs: Sequence[object], out: object) -> TensorInfo:
        names = (*self._inputs, *self._optional_inputs)
        with self._named_errors():
            counted = len(self._inputs) <= len(inputs) <= len(names)
            require(counted, f"the inputs are {', '.join(names)}", f"{len(inputs)} inputs")
            infos = {
                name: as_info(name, value, self._takes_bfloat16)
                for name, value in zip(names, inputs, strict=False)
                if name in self._inputs or (value is not None and self._is_read(name))
            }
            result = self._infer(**infos)
            if out is not None:
                given = as_info("out", out, self._takes_bfloat16)
                same_type = (given.dtype, given.quantization) == (result.dtype, result.quantization)
                require(same_type, f"out must be {type_name(result)}", type_name(given))
                same_shape = given.shape == result.shape
                require(same_shape, f"out must have shape {result.shape}", given.shape)
        return result

    def _check_call(self, inputs: Sequence[object], out: object) -> TensorInfo:
        result = self._check(inputs, out)
        with self._named_errors():
            require(out is not None or not self._needs_out, "out must be the accumulator", None)
            is_broadcast = isinstance(out, Tensor) and out._layout.repeats_elements
            require(not is_broadcast, "out must be writable", "a broadcast view")
        return result

    def _check_tensors(self, inputs: Sequence[object], out: Tensor | None) -> TensorInfo:
        with self._named_errors():
            described = any(isinstance(x, TensorInfo) for x in inputs)
            require(not described, "the inputs must be tensors", "a TensorInfo", "allocate")
        return self._check_call(inputs, out)


@functools.lru_cache(maxsize=1024)
def _shared_run(operator: Operator, *signature: Any) -> Callable[..., Any]:
    """Equal operators share their plans. The signature tells 0.0 from -0.0, and 1 from 1.0."""
    return traced(operator._record)
