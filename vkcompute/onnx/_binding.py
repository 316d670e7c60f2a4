"""`IOBinding`."""

from collections.abc import Collection, Sequence
from typing import Any, NoReturn, Protocol

from numpy.typing import DTypeLike, NDArray

from .._array.download import download
from .._base.errors import ValidationError
from .._device.device import DeviceLike
from .._tensor.tensor import Tensor
from .._tracing.workload import Port
from ._model import Model
from ._values import OrtValue, is_gpu, refuse_pointer


class _Session(Protocol):
    _model: Model


class _Output:
    __slots__ = ("is_given", "on_device", "value")

    def __init__(self, on_device: bool, given: OrtValue | None = None) -> None:
        self.on_device = on_device
        self.is_given = given is not None
        self.value = given

    def target(self, name: str, port: Port) -> Tensor | None:
        """The tensor that the run must write into, if any."""
        if self.value is None or not self.is_given:
            return None
        given = self.value._data
        if given.shape != port.layout.shape or given.dtype != port.dtype:
            raise ValidationError(
                f"output {name!r} is {port.dtype} of shape {list(port.layout.shape)}, but is "
                f"bound to {self.value!r}"
            )
        return given if self.value._is_shared and isinstance(given, Tensor) else None

    def receive(self, result: Tensor | NDArray[Any]) -> None:
        """As in onnxruntime, a value from an earlier run shows the new result."""
        if self.value is None or self.value._data.shape != result.shape:
            self.value = OrtValue._owning(result)
        elif not (self.is_given and self.value._is_shared):
            self.value._data = result
        elif not self.on_device:
            self.value._data[...] = result


class IOBinding:
    """Where a run takes its inputs and puts its outputs, as onnxruntime's class of this name."""

    def __init__(self, session: _Session) -> None:
        self._model = model = session._model
        self._input_names = dict.fromkeys(x.name for x in (*model.inputs, *model.overridable))
        self._output_names = dict.fromkeys(x.name for x in model.outputs)
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, _Output] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        """Feed an array, which each run reads anew."""
        _check_name(name, "inputs", self._input_names)
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        """Feed a value. One on the device is read in place."""
        _check_name(name, "inputs", self._input_names)
        self._inputs[name] = _checked(ortvalue)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: DeviceLike,
        element_type: DTypeLike | int,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> NoReturn:
        """Refused: Vulkan's buffers have no pointers."""
        refuse_pointer("bind_input")

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: DeviceLike = 0,
        element_type: DTypeLike | int | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Ask for an output on the host, or with `"vulkan"` on the session's device."""
        if buffer_ptr is not None:
            refuse_pointer("bind_output")
        _check_name(name, "outputs", self._output_names)
        self._outputs[name] = _Output(is_gpu(device_type))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        """Have an output written into a value of its shape and type, which may be an input too."""
        _check_name(name, "outputs", self._output_names)
        self._outputs[name] = _Output(isinstance(_checked(ortvalue)._data, Tensor), ortvalue)

    def get_outputs(self) -> list[OrtValue]:
        """The outputs of the last run, in the order in which they were bound."""
        values = []
        for name, output in self._outputs.items():
            if output.value is None:
                raise RuntimeError(f"output {name!r} has no value yet: call run_with_iobinding")
            values.append(output.value)
        return values

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        """The same as new NumPy arrays."""
        data = [value._data for value in self.get_outputs()]
        fetched = iter(download([x for x in data if isinstance(x, Tensor)]))
        return [next(fetched) if isinstance(x, Tensor) else x.copy() for x in data]

    def clear_binding_inputs(self) -> None:
        """Forget the inputs."""
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        """Forget the outputs."""
        self._outputs.clear()

    def synchronize_inputs(self) -> None:
        """Wait for the device. Never needed, since its work runs in order."""
        self._model.device.synchronize()

    def synchronize_outputs(self) -> None:
        """Wait for the device. Reading a value does so too."""
        self._model.device.synchronize()

    def _run(self) -> None:
        if not self._outputs:
            raise ValidationError("no output is bound: call bind_output or bind_ortvalue_output")
        workload, arguments = self._model.bind(list(self._outputs), self._inputs)
        targets = list(
            map(_Output.target, self._outputs.values(), self._outputs, workload._outputs)
        )
        results = workload(*arguments, out=None if all(x is None for x in targets) else targets)
        pairs = list(zip(self._outputs.values(), results, strict=True))
        fetched = iter(download([result for output, result in pairs if not output.on_device]))
        for output, result in pairs:
            output.receive(result if output.on_device else next(fetched))


def _check_name(name: str, role: str, names: Collection[str]) -> None:
    if name not in names:
        raise ValidationError(f"{name!r} is not among the {role}, {list(names)}")


def _checked(value: OrtValue) -> OrtValue:
    if not isinstance(value, OrtValue):
        kind = type(value)
        raise TypeError(
            f"expected a vkcompute.onnx.OrtValue: got {kind.__module__}.{kind.__name__}"
        )
    return value
