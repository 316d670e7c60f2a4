"""One `kp.Manager`: its tensors, and the operations that wait to run on them.

Kompute records no barrier between two dispatches, so a sequence holds only independent ones, and
it ends where a dispatch depends on an earlier one. A sequence cannot be recorded twice, so
sequences are cached and run again.
"""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._base.errors import DeviceError
from ..._base.integers import ceil_divide, next_power_of_two
from ..._base.lru import LruCache
from ..discovery import REQUIREMENTS, PhysicalDevice
from ..info import DeviceInfo
from ..interface import Binding, Buffer, Bytes, Dispatch, Download, Shader, check_room, fold_groups

_CACHED_ALGORITHMS = 1024
_CACHED_SEQUENCES = 1024
_DISPATCHES_PER_SEQUENCE = 64
_FEW_GROUPS = 128
# Kompute copies a staging tensor whole, so transfers use the smallest of a few sizes.
_STAGING_SIZES = (1 << 12, 1 << 16, 1 << 20, 1 << 24)
STAGING_ALLOCATIONS = 2 * len(_STAGING_SIZES)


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


class Manager:
    def __init__(
        self, physical: PhysicalDevice, info: DeviceInfo, transfer: Shader, long_work: int
    ) -> None:
        """`transfer` is `shaders/transfer.comp`; its first constant is its thread count."""
        self.objects_made = 0
        """`kp` keeps some host memory for each until it is destroyed itself."""
        self._kp = _import_kompute()
        self._physical = physical
        self._name = info.name
        self._transfer = transfer
        self._long_work = long_work
        extensions = [name for f in info.features for name in REQUIREMENTS[f].extensions]
        self._handle = self._kp.Manager(info.index, [physical.compute_family], extensions)
        self._tensors: dict[Buffer, Any] = {}
        self._staging: dict[int, Buffer] = {}
        self._algorithms: LruCache[tuple[Any, ...], Any] = LruCache(_CACHED_ALGORITHMS)
        self._sequences: LruCache[tuple[Any, ...], Any] = LruCache(_CACHED_SEQUENCES)
        self._operations: list[tuple[Any, ...]] = []
        """Each is a function that makes one of Kompute's operations, and its arguments."""
        self._read: set[Buffer] = set()
        self._written: set[Buffer] = set()
        self._work = 0

    def check_budget(self, size: int) -> None:
        """Kompute crashes if the driver refuses memory, so ask first."""
        if (available := self._physical.available_bytes()) is not None:
            check_room(size, available, self._name)

    def create(self, buffer: Buffer, kind: str = "storage") -> None:
        self.check_budget(buffer.size * (2 if kind == "device" else 1))  # that has a host copy
        words = np.empty(buffer.size // 4, np.uint32)
        self._tensors[buffer] = self._handle.tensor_t(words, getattr(self._kp.TensorTypes, kind))
        self.objects_made += 1

    def destroy(self, buffers: Sequence[Buffer]) -> None:
        gone = set(buffers)
        self._sequences.clear()
        for key in [key for key in self._algorithms if not gone.isdisjoint(key[0])]:
            del self._algorithms[key]
        for buffer in buffers:
            self._tensors.pop(buffer).destroy()

    def queue(self, dispatch: Dispatch, buffers: Sequence[Buffer]) -> None:
        bound = tuple(buffers[binding.slot] for binding in dispatch.bindings)
        written = {buffers[binding.slot] for binding in dispatch.bindings if binding.writes}
        depends = not (self._written.isdisjoint(bound) and self._read.isdisjoint(written))
        too_long = self._work + dispatch.work > self._long_work
        if depends or too_long or len(self._operations) >= _DISPATCHES_PER_SEQUENCE:
            self.submit()
        algorithm = self._algorithm(dispatch, bound)
        self._read.update(bound)
        self._written |= written
        self._work += dispatch.work
        self._operations.append((self._dispatch_operation, algorithm, dispatch.push_constants))

    def _algorithm(self, dispatch: Dispatch, bound: tuple[Buffer, ...]) -> Any:
        groups = dispatch.groups
        if groups[0] < _FEW_GROUPS and dispatch.shader.ignores_spare_groups:
            groups = (next_power_of_two(groups[0]), 1, 1)  # so that nearby shapes find it again
        key = (bound, dispatch.shader, groups)
        algorithm = self._algorithms.find(key)
        if algorithm is None:
            if len(self._algorithms) == self._algorithms.capacity:
                self._sequences.clear()  # they would keep the algorithm that is forgotten
            algorithm = self._handle.algorithm(
                [self._tensors[buffer] for buffer in bound],
                dispatch.shader.spirv(),
                groups,
                np.array(dispatch.shader.constants, np.uint32),
                np.frombuffer(dispatch.push_constants, np.uint32),
            )
            self._algorithms.remember(key, algorithm)
            self.objects_made += 1
        return algorithm

    def _dispatch_operation(self, algorithm: Any, push_constants: bytes) -> Any:
        return self._kp.OpAlgoDispatch(algorithm, np.frombuffer(push_constants, np.uint32))

    def submit(self) -> None:
        """Run the queued operations as one sequence, and wait for it."""
        if not self._operations:
            return
        operations = tuple(self._operations)
        sequence = self._sequences.find(operations)
        if sequence is None:
            sequence = self._handle.sequence()
            for make, *arguments in operations:
                sequence.record(make(*arguments))
            self._sequences.remember(operations, sequence)
            self.objects_made += 1
        try:
            sequence.eval()
        finally:  # Ctrl-C arrives once the sequence has run, and it must not run again
            self._operations.clear()
            self._read.clear()
            self._written.clear()
            self._work = 0

    def _staging_for(self, size: int) -> Buffer:
        capacity = next((s for s in _STAGING_SIZES if s >= size), _STAGING_SIZES[-1])
        if capacity not in self._staging:
            staging = Buffer(capacity)
            self.create(staging, "device")
            self._staging[capacity] = staging
        return self._staging[capacity]

    def _copy(self, buffers: tuple[Buffer, Buffer], starts: tuple[int, int], size: int) -> None:
        """Queue a copy from the first buffer to the second. `starts` are whole words, in bytes."""
        words = ceil_divide(size, 4)
        # An algorithm is tied to its group count: round it so that algorithms are found again.
        groups = next_power_of_two(ceil_divide(words, self._transfer.constants[0]))
        parameters = np.array([starts[0] // 4, starts[1] // 4, words], np.uint32).tobytes()
        bindings = (Binding(0, writes=False), Binding(1, writes=True))
        self.queue(Dispatch(self._transfer, bindings, parameters, fold_groups(groups)), buffers)

    def upload(self, buffer: Buffer, data: Bytes) -> None:
        staging = self._staging_for(data.size)
        tensor = self._tensors[staging]
        for start in range(0, data.size, staging.size):
            piece = data[start : start + staging.size]
            self.submit()
            tensor.data().view(np.uint8)[: piece.size] = piece
            self._written.add(staging)
            self._operations.append((self._kp.OpTensorSyncDevice, (tensor,)))
            self.submit()
            self._copy((staging, buffer), (0, start), piece.size)

    def download(self, request: Download) -> None:
        buffer, offset, destination = request
        skipped = offset % 4
        staging = self._staging_for(destination.size + 4)
        tensor = self._tensors[staging]
        for start in range(0, destination.size, staging.size - 4):
            piece = destination[start : start + staging.size - 4]
            self._copy((buffer, staging), (offset + start, 0), skipped + piece.size)
            self._operations.append((self._kp.OpTensorSyncLocal, (tensor,)))
            self.submit()
            piece[:] = tensor.data().view(np.uint8)[skipped:][: piece.size]

    def copy_buffers_to(self, other: Manager) -> None:
        for buffer in self._tensors.keys() - self._staging.values():
            contents = np.empty(buffer.size, np.uint8)
            self.download(Download(buffer, 0, contents))
            other.create(buffer)
            other.upload(buffer, contents)

    def close(self) -> None:
        self._operations.clear()
        self._sequences.clear()
        self._algorithms.clear()
        self._handle.destroy()
