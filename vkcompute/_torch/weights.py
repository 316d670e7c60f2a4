"""A session for each set of weights, which is made again when they change."""

import weakref
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnx
import torch
import xxhash

from ..onnx import InferenceSession
from .arrays import to_array

_HASHED_ON_A_THREAD_FROM = 1 << 20  # bytes
_hashers = ThreadPoolExecutor(thread_name_prefix="vkcompute-hash")


class Sessions:
    """Modules of one class share a graph. The session of each lasts as long as its weights."""

    def __init__(self, model: onnx.ModelProto, options: Mapping[str, Any]) -> None:
        self._model, self._options = model, dict(options)
        self._stamp = _versions if self._options.pop("trust_versions", False) else _hashes
        self._loaded: dict[tuple[int, ...], _Loaded] = {}

    def session_for(self, weights: Mapping[str, torch.Tensor]) -> InferenceSession:
        key, stamp = tuple(map(id, weights.values())), self._stamp(weights.values())
        if key not in self._loaded or self._loaded[key].stamp != stamp:
            self._loaded.pop(key, None)  # frees the device's memory first
            loaded = _Loaded(InferenceSession(self._with(weights), **self._options), stamp)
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
    def __init__(self, session: InferenceSession, stamp: object) -> None:
        self.session, self.stamp = session, stamp
        self.watchers: list[weakref.ref[torch.Tensor]] = []


def _versions(weights: Collection[torch.Tensor]) -> list[Any]:
    return [(x.data_ptr(), 0 if x.is_inference() else x._version) for x in weights]


def _hashes(weights: Collection[torch.Tensor]) -> list[Any]:
    """PyTorch does not count a write through `.data` or NumPy, so only the elements tell."""
    large = _hashers.map(_hash, [x for x in weights if x.nbytes >= _HASHED_ON_A_THREAD_FROM])
    return [*(_hash(x) for x in weights if x.nbytes < _HASHED_ON_A_THREAD_FROM), *large]


def _hash(weight: torch.Tensor) -> tuple[int, tuple[int, ...]]:
    array = to_array(weight)
    return xxhash.xxh3_64_intdigest(array.ravel("K").view(np.uint8).data), array.strides
