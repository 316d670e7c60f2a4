"""`InferenceSession`."""

import copy
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from .._base.errors import warn
from .._device.device import DeviceLike, as_device
from ._binding import IOBinding
from ._environment import PROVIDER, get_available_providers
from ._errors import AT_LOAD, IN_A_RUN, Fail, reraise
from ._evaluation import Target
from ._files import ModelSource
from ._interface import ModelMetadata, NodeArg
from ._loading import Loader
from ._model import Model
from ._options import RunOptions, SessionOptions
from ._values import OrtValue

_IGNORED_KEYWORDS = ("disabled_optimizers", "enable_fallback", "read_config_from_model")
_reported: set[str] = set()


def _report_ignored(**arguments: object) -> None:
    names = [
        name for name, value in arguments.items() if value is not None and name not in _reported
    ]
    if names:
        _reported.update(names)
        warn(
            f"vkcompute ignores onnxruntime's {', '.join(names)}: a session is set up with "
            "`device` and `precision`"
        )


def _ignored_providers(providers: Sequence[object] | None, options: object) -> dict[str, object]:
    """The CPU provider and its options pass in silence. Ours has no options."""
    pairs = [x if isinstance(x, tuple | list) else (x, None) for x in providers or ()]
    given = list(zip(pairs, options, strict=False)) if isinstance(options, tuple | list) else []
    foreign = [x for x in pairs if x[0] not in get_available_providers()]
    ours = [x[-1] for x in pairs if x[0] == PROVIDER] + [y for x, y in given if x[0] == PROVIDER]
    return {"providers": foreign or None, "provider_options": ours if any(ours) else None}


def _check_run_options(options: object) -> None:
    if not isinstance(options, RunOptions):
        _report_ignored(run_options=options)
    elif options.terminate:
        raise Fail("the run was refused, since `terminate` is set in its options")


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
        # The real onnxruntime's options hide what was added to them, so they cannot be honoured.
        options = sess_options if isinstance(sess_options, SessionOptions) else SessionOptions()
        options._check()
        _report_ignored(
            sess_options=None if sess_options is options else sess_options,
            **_ignored_providers(providers, provider_options),
            read_config_from_model=kwargs.get("read_config_from_model") or None,
        )
        try:
            target = Target(as_device(device), precision == "float16")
            loader = Loader(path_or_bytes, target, options._sizes)
            self._model = Model(loader)
        except Exception as error:
            reraise(error, AT_LOAD)
        self._metadata = loader.metadata
        # Clients read these of onnxruntime's private attributes.
        self._providers, self._provider_options = [PROVIDER], self.get_provider_options()
        self._sess_options = options
        is_path = isinstance(path_or_bytes, str | os.PathLike)
        self._model_path = os.fspath(path_or_bytes) if is_path else None  # type: ignore[arg-type]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: object = None,
    ) -> list[NDArray[Any]]:
        """The named outputs, or all of them, for a dict of NumPy arrays, tensors or `OrtValue`s."""
        if run_options is not None:
            _check_run_options(run_options)
        try:
            return self._model.run(output_names, input_feed)
        except Exception as error:
            reraise(error, IN_A_RUN)

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[NDArray[Any]], Any, str], object],
        user_data: object,
        run_options: object = None,
    ) -> None:
        """`run` on a new thread, which calls `callback(outputs, user_data, error_message)`."""

        def run_and_report() -> None:
            try:
                outputs, message = self.run(output_names, input_feed, run_options), ""
            except Exception as error:
                outputs, message = [], str(error) or repr(error)
            callback(outputs, user_data, message)

        threading.Thread(target=run_and_report).start()

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: object = None,
    ) -> list[OrtValue]:
        """As `run`, but the outputs stay on the device, and the call does not wait for them."""
        if run_options is not None:
            _check_run_options(run_options)
        try:
            workload, arguments = self._model.bind(output_names, input_dict_ort_values)
            return list(map(OrtValue._owning, workload(*arguments)))
        except Exception as error:
            reraise(error, IN_A_RUN)

    def io_binding(self) -> IOBinding:
        """A new `IOBinding`, with nothing bound."""
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: object = None) -> None:
        """Compute the bound outputs from the bound inputs. It waits only for those on the host."""
        if run_options is not None:
            _check_run_options(run_options)
        if not isinstance(iobinding, IOBinding):
            raise TypeError(f"expected the result of `io_binding`: got {type(iobinding).__name__}")
        if iobinding._model is not self._model:
            raise ValueError("this IOBinding belongs to another session")
        try:
            iobinding._run()
        except Exception as error:
            reraise(error, IN_A_RUN)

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
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """`{"VulkanExecutionProvider": {}}`"""
        return {PROVIDER: {}}

    def set_providers(
        self, providers: Sequence[object] | None = None, provider_options: object = None
    ) -> None:
        """No effect: the session stays on its device."""
        _report_ignored(**_ignored_providers(providers, provider_options))

    def get_session_options(self) -> SessionOptions:
        """The options that it was made with."""
        return self._sess_options

    def get_modelmeta(self) -> ModelMetadata:
        """The model's producer, description, version and `custom_metadata_map`."""
        return copy.deepcopy(self._metadata)

    def enable_fallback(self) -> None:
        """No effect: nothing falls back to the CPU."""

    def disable_fallback(self) -> None:
        """No effect: nothing falls back to the CPU."""
