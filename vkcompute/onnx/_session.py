"""`InferenceSession`."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from .._device.device import DeviceLike, as_device
from ._binding import IOBinding
from ._evaluation import Target
from ._files import ModelSource
from ._interface import NodeArg
from ._loading import Loader
from ._model import Model
from ._values import OrtValue

_PROVIDER = "VulkanExecutionProvider"
_IGNORED_KEYWORDS = ("disabled_optimizers", "enable_fallback", "read_config_from_model")
_reported: set[str] = set()


def _report_ignored(**arguments: object) -> None:
    names = [
        name for name, value in arguments.items() if value is not None and name not in _reported
    ]
    if names:
        _reported.update(names)
        warnings.warn(
            f"vkcompute ignores onnxruntime's {', '.join(names)}: a session is set up with "
            "`device` and `precision`",
            stacklevel=3,
        )


class InferenceSession:
    """An ONNX model on a Vulkan device, with the interface of onnxruntime's class of this name.

    The model is a path, bytes or a `ModelProto`. `precision="float16"` stores a float32 model's
    weights and activations in half precision; its inputs and outputs keep their types.
    """

    def __init__(
        self,
        path_or_bytes: ModelSource,
        sess_options: object = None,
        providers: Sequence[object] | None = None,
        provider_options: object = None,
        *,
        device: DeviceLike | None = None,
        precision: str = "float32",
        **kwargs: object,
    ) -> None:
        if precision not in ("float32", "float16"):
            raise ValueError(f"precision is 'float32' or 'float16': got {precision!r}")
        if unknown := sorted(kwargs.keys() - _IGNORED_KEYWORDS):
            raise TypeError(f"InferenceSession got an unexpected keyword argument {unknown[0]!r}")
        _report_ignored(
            sess_options=sess_options,
            providers=None if providers == [_PROVIDER] else providers,
            provider_options=provider_options,
            **kwargs,
        )
        target = Target(as_device(device), precision == "float16")
        self._model = Model(Loader(path_or_bytes, target))

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: object = None,
    ) -> list[NDArray[Any]]:
        """The named outputs, or all of them, for a dict of NumPy arrays, tensors or `OrtValue`s."""
        if run_options is not None:
            _report_ignored(run_options=run_options)
        return self._model.run(output_names, input_feed)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: object = None,
    ) -> list[OrtValue]:
        """As `run`, but the outputs stay on the device, and the call does not wait for them."""
        if run_options is not None:
            _report_ignored(run_options=run_options)
        workload, arguments = self._model.bind(output_names, input_dict_ort_values)
        return list(map(OrtValue._owning, workload(*arguments)))

    def io_binding(self) -> IOBinding:
        """A new `IOBinding`, with nothing bound."""
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: object = None) -> None:
        """Compute the bound outputs from the bound inputs. It waits only for those on the host."""
        if run_options is not None:
            _report_ignored(run_options=run_options)
        if not isinstance(iobinding, IOBinding):
            raise TypeError(f"expected the result of `io_binding`: got {type(iobinding).__name__}")
        if iobinding._model is not self._model:
            raise ValueError("this IOBinding belongs to another session")
        iobinding._run()

    def __str__(self) -> str:
        """How many plans it has made, and what pinned a size."""
        return f"InferenceSession on {self._model.device.info.name}: {self._model}"

    def get_inputs(self) -> list[NodeArg]:
        """The `name`, `type` and `shape` of each input that must be fed."""
        return [value._copy() for value in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        """The `name`, `type` and `shape` of each output."""
        return [value._copy() for value in self._model.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The `name`, `type` and `shape` of each input that has a default, and may be fed."""
        return [value._copy() for value in self._model.overridable]

    def get_providers(self) -> list[str]:
        """`["VulkanExecutionProvider"]`"""
        return [_PROVIDER]
