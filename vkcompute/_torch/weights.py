"""A session for each set of weights, which is made again when they change."""

import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from ..onnx import InferenceSession
from .arrays import to_array

# PyTorch does not count a write through `.data` or NumPy, so elements are compared too. To read all
# of a large weight would take longer than the device's run.
LARGEST_COMPARED_WHOLE = 1 << 14
SAMPLES = 256


class Sessions:
    """Modules of one class share a graph. The session of each lasts as long as its weights."""

    def __init__(self, model: onnx.ModelProto, options: Mapping[str, Any]) -> None:
        self._model, self._options = model, options
        self._loaded: dict[tuple[int, ...], _Loaded] = {}

    def session_for(self, weights: Mapping[str, torch.Tensor]) -> InferenceSession:
        key = tuple(map(id, weights.values()))
        if key not in self._loaded or self._loaded[key].is_stale(weights):
            self._loaded.pop(key, None)  # frees the device's memory first
            loaded = _Loaded(InferenceSession(self._with(weights), **self._options), weights)
            loaded.watchers = [
                weakref.ref(weight, lambda _: self._loaded.pop(key, None))
                for weight in weights.values()
            ]
            self._loaded[key] = loaded
        return self._loaded[key].session

    def _with(self, weights: Mapping[str, torch.Tensor]) -> onnx.ModelProto:
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        del model.graph.input[:]
        model.graph.input.extend(x for x in self._model.graph.input if x.name not in weights)
        for name, weight in weights.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(to_array(weight), name))
        return model


class _Loaded:
    def __init__(self, session: InferenceSession, weights: Mapping[str, torch.Tensor]) -> None:
        self.session = session
        self.watchers: list[weakref.ref[torch.Tensor]] = []
        self._stamps = list(map(_stamp, weights.values()))
        self._samples = [_sample(to_array(weight)) for weight in weights.values()]
        self._contents = self._read_samples()

    def is_stale(self, weights: Mapping[str, torch.Tensor]) -> bool:
        stamps = list(map(_stamp, weights.values()))
        return stamps != self._stamps or self._read_samples() != self._contents

    def _read_samples(self) -> list[bytes]:
        return [array[places].tobytes() for array, places in self._samples]


def _stamp(weight: torch.Tensor) -> tuple[int, int]:
    return weight.data_ptr(), 0 if weight.is_inference() else weight._version


def _sample(array: NDArray[Any]) -> tuple[NDArray[Any], Any]:
    """The array, and an index of the elements to compare."""
    if array.size <= LARGEST_COMPARED_WHOLE:
        return array, ...
    places = np.linspace(0, array.size - 1, SAMPLES, dtype=np.int64)
    return array, np.unravel_index(places, array.shape)
