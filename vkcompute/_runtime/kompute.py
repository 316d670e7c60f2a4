"""The runtime on Kompute (`kp` 0.9.0).

Kompute records no barrier between two dispatches, so a sequence holds only independent ones, and
it ends where a dispatch depends on an earlier one. A sequence cannot be recorded twice, and the
manager keeps a few bytes for each until it closes, so sequences are cached and run again.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._errors import DeviceError, OutOfMemoryError
from .._integers import ceil_divide, next_power_of_two
from .._lru import LruCache
from .discovery import REQUIREMENTS, PhysicalDevice
from .info import DeviceInfo
from .interface import (
    Binding,
    Buffer,
    Bytes,
    Dispatch,
    Download,
    Runtime,
    Shader,
    fold_groups,
)

_FEATURES = frozenset({"subgroups", "float_controls"})  # they need nothing but an extension
_CACHED_ALGORITHMS = 1024
_CACHED_SEQUENCES = 1024
_DISPATCHES_PER_SEQUENCE = 64
# Kompute copies a staging tensor whole, so transfers use the smallest of a few sizes.
_STAGING_SIZES = (1 << 12, 1 << 16, 1 << 20, 1 << 24)


def _import_kompute() -> Any:
    # `import kp` calls `logging.basicConfig()`, which does nothing while there is a handler.
    guard = logging.NullHandler()
    logging.root.addHandler(guard)
    try:
        import kp
    except ImportError as error:
        raise DeviceError(
            "the Kompute runtime needs the `kp` package: install the `kompute` extra, "
            'or use runtime="direct"'
        ) from error
    finally:
        logging.root.removeHandler(guard)
    logger = logging.getLogger("kp")
    if logger.level == logging.NOTSET:
        logger.setLevel(logging.WARNING)
    return kp


class KomputeBuffer(Buffer):
    __slots__ = ("tensor",)

    def __init__(self, size: int, tensor: Any) -> None:
        self.size = size
        self.tensor = tensor


class KomputeRuntime(Runtime[KomputeBuffer]):
    name = "kompute"

    def __init__(self, physical: PhysicalDevice, info: DeviceInfo, transfer: Shader) -> None:
        """`transfer` is `shaders/transfer.comp`; its first constant is its thread count."""
        super().__init__(replace(info, features=info.features & _FEATURES))
        if "portability_subset" in info.features:  # `kp` would abort the process
            raise DeviceError(
                f"Kompute cannot set the portability flag that {info.name} needs: "
                'use runtime="direct"'
            )
        self._kp = _import_kompute()
        self._physical = physical
        self._transfer = transfer
        extensions = [name for f in self.info.features for name in REQUIREMENTS[f].extensions]
        self._manager = self._kp.Manager(info.index, [physical.compute_family], extensions)
        self._algorithms: LruCache[tuple[Any, ...], Any] = LruCache(_CACHED_ALGORITHMS)
        self._sequences: LruCache[tuple[Any, ...], Any] = LruCache(_CACHED_SEQUENCES)
        self._staging: dict[int, KomputeBuffer] = {}
        self._operations: list[tuple[Any, ...]] = []
        """Each is a function that makes one of Kompute's operations, and its arguments."""
        self._read: set[KomputeBuffer] = set()
        self._written: set[KomputeBuffer] = set()
        self._work = 0

    def check_size(self, size: int) -> None:
        super().check_size(size)
        if size > (limit := self.info.limits.binding_bytes):
            raise DeviceError(
                f"a tensor of {size:,} bytes exceeds maxStorageBufferRange ({limit:,}) of "
                f'{self.info.name}, and Kompute binds tensors whole: use runtime="direct"'
            )

    def _create_buffer(self, size: int, kind: str = "storage") -> KomputeBuffer:
        # Kompute crashes if the driver refuses, so ask first.
        available = self._physical.available_bytes()
        if available is not None:
            self._check_room(size * (2 if kind == "device" else 1), available)
        limit = self._physical.properties.limits.maxMemoryAllocationCount
        if len(self._buffers) + 2 * len(_STAGING_SIZES) >= limit and kind == "storage":
            raise OutOfMemoryError(
                "Kompute makes an allocation for each tensor, and maxMemoryAllocationCount is "
                f'{limit:,} on {self.info.name}: use runtime="direct"'
            )
        words = np.empty(size // 4, np.uint32)
        tensor = self._manager.tensor_t(words, getattr(self._kp.TensorTypes, kind))
        return KomputeBuffer(size, tensor)

    def _destroy_buffers(self, buffers: Sequence[KomputeBuffer]) -> None:
        gone = set(buffers)
        self._sequences.clear()
        for key in [key for key in self._algorithms if not gone.isdisjoint(key[0])]:
            del self._algorithms[key]
        for buffer in buffers:
            buffer.tensor.destroy()

    def prepare(
        self, dispatches: Sequence[Dispatch], fixed: int = 0
    ) -> Callable[[Sequence[KomputeBuffer]], None]:
        if any(binding.offset for dispatch in dispatches for binding in dispatch.bindings):
            raise DeviceError(
                "Kompute binds tensors whole, so it cannot reach past element 2**31: "
                'use runtime="direct"'
            )

        def run(buffers: Sequence[KomputeBuffer]) -> None:
            with self.lock:
                self.check_usable()
                for dispatch in dispatches:
                    if self._timings is None:
                        self._queue(dispatch, buffers)
                    else:
                        self._time_on_host(dispatch, partial(self._queue, dispatch, buffers))

        return run

    def _queue(self, dispatch: Dispatch, buffers: Sequence[KomputeBuffer]) -> None:
        bound = tuple(buffers[binding.slot] for binding in dispatch.bindings)
        written = {buffers[binding.slot] for binding in dispatch.bindings if binding.writes}
        depends = not (self._written.isdisjoint(bound) and self._read.isdisjoint(written))
        too_long = self._work + dispatch.work > self._long_work
        if depends or too_long or len(self._operations) >= _DISPATCHES_PER_SEQUENCE:
            self._submit()
        algorithm = self._algorithm(dispatch, bound)
        self._read.update(bound)
        self._written |= written
        self._work += dispatch.work
        self._operations.append((self._dispatch_operation, algorithm, dispatch.push_constants))

    def _algorithm(self, dispatch: Dispatch, bound: tuple[KomputeBuffer, ...]) -> Any:
        key = (bound, dispatch.shader, dispatch.groups)
        algorithm = self._algorithms.find(key)
        if algorithm is None:
            if len(self._algorithms) == self._algorithms.capacity:
                self._sequences.clear()  # they would keep the algorithm that is forgotten
            algorithm = self._manager.algorithm(
                [buffer.tensor for buffer in bound],
                dispatch.shader.spirv(),
                dispatch.groups,
                np.array(dispatch.shader.constants, np.uint32),
                np.frombuffer(dispatch.push_constants, np.uint32),
            )
            self._algorithms.remember(key, algorithm)
        return algorithm

    def _dispatch_operation(self, algorithm: Any, push_constants: bytes) -> Any:
        return self._kp.OpAlgoDispatch(algorithm, np.frombuffer(push_constants, np.uint32))

    def _submit(self) -> None:
        """Run the queued operations as one sequence, and wait for it."""
        if not self._operations:
            return
        operations = tuple(self._operations)
        sequence = self._sequences.find(operations)
        if sequence is None:
            sequence = self._manager.sequence()
            for make, *arguments in operations:
                sequence.record(make(*arguments))
            self._sequences.remember(operations, sequence)
        try:
            sequence.eval()
        finally:  # Ctrl-C arrives once the sequence has run, and it must not run again
            self._operations.clear()
            self._read.clear()
            self._written.clear()
            self._work = 0

    def _staging_for(self, size: int) -> KomputeBuffer:
        capacity = next((s for s in _STAGING_SIZES if s >= size), _STAGING_SIZES[-1])
        if capacity not in self._staging:
            create = partial(self._create_buffer, capacity, "device")
            self._staging[capacity] = self._with_room(create)
        return self._staging[capacity]

    def _copy(
        self, buffers: tuple[KomputeBuffer, KomputeBuffer], starts: tuple[int, int], size: int
    ) -> None:
        """Queue a copy from the first buffer to the second. `starts` are whole words, in bytes."""
        words = ceil_divide(size, 4)
        # An algorithm is tied to its group count: round it so that algorithms are found again.
        groups = next_power_of_two(ceil_divide(words, self._transfer.constants[0]))
        parameters = np.array([starts[0] // 4, starts[1] // 4, words], np.uint32).tobytes()
        bindings = (Binding(0, writes=False), Binding(1, writes=True))
        self._queue(Dispatch(self._transfer, bindings, parameters, fold_groups(groups)), buffers)

    def upload(self, buffer: KomputeBuffer, data: Bytes) -> None:
        with self.lock:
            self.check_usable()
            staging = self._staging_for(data.size)
            for start in range(0, data.size, staging.size):
                piece = data[start : start + staging.size]
                self._submit()
                staging.tensor.data().view(np.uint8)[: piece.size] = piece
                self._written.add(staging)
                self._operations.append((self._kp.OpTensorSyncDevice, (staging.tensor,)))
                self._submit()
                self._copy((staging, buffer), (0, start), piece.size)

    def download(self, requests: Sequence[Download]) -> None:
        with self.lock:
            self.check_usable()
            for buffer, offset, destination in requests:
                assert isinstance(buffer, KomputeBuffer)
                skipped = offset % 4
                staging = self._staging_for(destination.size + 4)
                for start in range(0, destination.size, staging.size - 4):
                    piece = destination[start : start + staging.size - 4]
                    self._copy((buffer, staging), (offset + start, 0), skipped + piece.size)
                    self._operations.append((self._kp.OpTensorSyncLocal, (staging.tensor,)))
                    self._submit()
                    piece[:] = staging.tensor.data().view(np.uint8)[skipped:][: piece.size]

    def synchronize(self) -> None:
        with self.lock:
            self.check_usable()
            self._submit()

    def _destroy_device(self) -> None:
        self._operations.clear()
        self._sequences.clear()
        self._algorithms.clear()
        self._manager.destroy()
