"""One `kp.Manager`: it runs submissions, and keeps the algorithms and sequences that recur."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._base.errors import DeviceError
from ..._base.lru import LruCache
from ..._base.progress import progress
from ..discovery import PhysicalDevice
from ..info import DeviceInfo
from ..interface import Buffer, Shader
from .opening import import_kompute, open_manager
from .ordering import Algorithm, Copy, Run
from .tensors import Tensors

_CACHED_ALGORITHMS = 1024  # each is a pipeline, with its cache, layouts and descriptor pool
_CACHED_SEQUENCES = 128  # each is a command pool
_SEEN_ONCE = object()


class Manager:
    def __init__(self, physical: PhysicalDevice, info: DeviceInfo) -> None:
        self._kp = import_kompute()
        self._handle = open_manager(self._kp, physical, info)
        self.tensors = Tensors(self._kp, self._handle, physical, info)
        self.accepted: LruCache[Shader, bool] = LruCache(_CACHED_ALGORITHMS)
        """The driver has made a pipeline from each."""
        self._algorithms: LruCache[Algorithm, Any] = LruCache(_CACHED_ALGORITHMS)
        self._sequences: LruCache[tuple[Copy | Run, ...], Any] = LruCache(_CACHED_SEQUENCES)
        self._made = 0

    @property
    def objects_made(self) -> int:
        """`kp` keeps some host memory for each until it is destroyed itself."""
        return self._made + self.tensors.made

    def sequence(self, operations: tuple[Copy | Run, ...]) -> Any:
        """One cannot be recorded twice, so it is kept only if its work has come before."""
        found = self._sequences.find(operations)
        if found is not None and found is not _SEEN_ONCE:
            return found
        recorded = [self._operation(operation) for operation in operations]
        sequence = self._handle.sequence()
        self._made += 1
        for operation in recorded:
            sequence.record(operation)
        self._sequences.remember(operations, _SEEN_ONCE if found is None else sequence)
        return sequence

    def _operation(self, operation: Copy | Run) -> Any:
        if isinstance(operation, Copy):
            make = getattr(self._kp, operation.direction.value)
            return make([self.tensors.handles[tensor] for tensor in operation.tensors])
        pushed = np.frombuffer(operation.push_constants, np.uint32)
        return self._kp.OpAlgoDispatch(self.algorithm(operation), pushed)

    def algorithm(self, run: Run) -> Any:
        key = run.algorithm
        algorithm = self._algorithms.find(key)
        if algorithm is None:
            if len(self._algorithms) >= self._algorithms.capacity:
                self._sequences.clear()  # they would keep the algorithm that is forgotten
            try:
                with progress("compiling kernels"):
                    algorithm = self._handle.algorithm(
                        [self.tensors.handles[tensor] for tensor in key.tensors],
                        key.shader.spirv(),
                        key.groups,
                        np.array(key.shader.constants, np.uint32),
                        np.frombuffer(run.push_constants, np.uint32),
                    )
            except RuntimeError as error:
                self._forget_work()  # in case it is memory that the driver lacks
                message = f"Kompute could not make a pipeline for {key.shader.name}: {error}"
                raise DeviceError(message) from error
            self._algorithms.remember(key, algorithm)
            self.accepted.remember(key.shader, True)
            self._made += 1
        return algorithm

    def _forget_work(self) -> None:
        self._sequences.clear()
        self._algorithms.clear()

    def destroy(self, buffers: Sequence[Buffer]) -> None:
        """The spare tensors go too."""
        self._sequences.clear()
        gone = {*buffers, *self.tensors.give_up_spares()}
        for key in [key for key in self._algorithms if not gone.isdisjoint(key.tensors)]:
            del self._algorithms[key]
        self.tensors.destroy(gone)

    def close(self) -> None:
        self._forget_work()
        self._handle.destroy()
