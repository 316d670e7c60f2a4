"""Gathering calls and transfers into batches, and running each batch."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial

import numpy as np

from ..._base.errors import DeviceError
from ..._base.integers import ceil_divide
from ..._base.lru import LruCache
from ..discovery import PhysicalDevice
from ..interface import Binding, Buffer, Bytes, Dispatch, Download, Runtime, Shader, fold_groups
from .batch import Call, Job, submissions_for
from .copying import Copier
from .manager import Manager
from .ordering import Direction, Submission, run_of
from .tensors import LARGEST_SPARE

_LEAST_STEPS, _MOST_STEPS = 32, 64  # in a batch, which takes a call whole
_MOST_WAITING_BYTES = 16 << 20
_CACHED_BATCHES = 64
_UPLOAD, _DOWNLOAD = Job([Direction.UP]), Job([Direction.DOWN])


@lru_cache(256)
def _staged(shader: Shader, direction: Direction, start: int, size: int) -> Job:
    """Moves a part of the first buffer through the second. `start` is a whole word, in bytes."""
    words, is_upload = ceil_divide(size, 4), direction is Direction.UP
    starts = (0, start // 4) if is_upload else (start // 4, 0)
    dispatch = Dispatch(
        shader,
        (Binding(int(is_upload), writes=False), Binding(int(not is_upload), writes=True)),
        np.array([*starts, words], np.uint32).tobytes(),
        fold_groups(ceil_divide(words, shader.constants[0])),
        traffic=2 * size,
    )
    return Job([direction, dispatch] if is_upload else [dispatch, direction])


class Queue:
    def __init__(
        self,
        runtime: Runtime[Buffer],
        physical: PhysicalDevice,
        transfer: Shader,
        long_work: int,
        pooled: Callable[[int], Iterable[Buffer]],
    ) -> None:
        """`transfer` is `shaders/transfer.comp`. `pooled` gives the free buffers of a size."""
        self._copier = Copier(physical)
        self.manager = Manager(physical, runtime.info)
        self.blank: set[Buffer] = set()
        """Handed out, and not used since."""
        self._fail = runtime.fail
        self._transfer = transfer
        self._long_work = long_work
        self._pooled = pooled
        self._calls: list[Call] = []
        self._uploads: list[Bytes] = []
        self._compiled_for: set[Buffer] = set()
        """In this batch they borrow no spare, which would need another pipeline."""
        self._steps = self._work = self._waiting_bytes = 0
        self._unsent: deque[tuple[Submission, list[Bytes]]] = deque()
        """The rest of a batch. An interrupt or an error may leave some."""
        self._batches: LruCache[object, list[Submission]] = LruCache(_CACHED_BATCHES)
        self._openers: LruCache[object, bool] = LruCache(_CACHED_BATCHES)

    def compile(self, dispatch: Dispatch, buffers: Sequence[Buffer]) -> None:
        """Make its algorithm now, on the call's own buffers."""
        tensors = tuple(buffers[binding.slot] for binding in dispatch.bindings)
        self.manager.algorithm(run_of(dispatch, tensors))
        self._compiled_for.update(tensors)

    def add(self, job: Job, buffers: tuple[Buffer, ...], data: Bytes | None = None) -> None:
        """A batch ends, if it can, at a call that has opened one: so a loop's batches recur."""
        if self._work + job.work > self._long_work or self._steps >= _MOST_STEPS:
            self.submit()
        if self._steps >= _LEAST_STEPS and _likeness(job, buffers) in self._openers:
            self.submit()
        self._append(job, buffers, data)

    def _append(self, job: Job, buffers: tuple[Buffer, ...], data: Bytes | None = None) -> None:
        if not self._calls:
            self._openers.remember(_likeness(job, buffers), True)
        blank = self.blank.intersection(buffers)
        self.blank -= blank
        self._steps += len(job.steps)
        self._work += job.work
        call = Call(job, buffers, frozenset(blank))
        if data is not None:
            self._uploads += (data,)  # no interrupt can come between this and the next line
        self._calls += (call,)

    def submit(self) -> None:
        """Run all that waits, and wait for it."""
        self._send()
        if not self._calls:
            return
        calls, dropped = tuple(self._calls), self._dropped() - self._compiled_for
        submissions = self._batches.find((calls, dropped))
        if submissions is None:
            submissions = submissions_for(calls, dropped, self.manager.tensors, self._long_work)
            self._batches.remember((calls, dropped), submissions)
        unsent = deque((submission, self._uploads) for submission in submissions)
        self._unsent, self._calls, self._uploads = unsent, [], []
        self._steps = self._work = self._waiting_bytes = 0
        self._compiled_for.clear()
        self._send()

    def _dropped(self) -> frozenset[Buffer]:
        """The buffers that the batch was given blank, and that have been let go since."""
        given = frozenset[Buffer]().union(*[call.blank for call in self._calls])
        sizes = {buffer.size for buffer in given if buffer.size <= LARGEST_SPARE}
        return given & self.blank.union(*map(self._pooled, sizes))

    def _send(self) -> None:
        self._copier.settle()
        while self._unsent:
            submission, uploads = self._unsent[0]
            sequence = self.manager.sequence(submission.operations)  # if it fails, the work waits
            for tensor, number in submission.uploads:
                self._copier.write(self.manager.tensors.mirror(tensor), uploads[number])
            try:
                del self._unsent[0]  # a signal is handled only once the sequence has run
                sequence.eval()
            except RuntimeError as error:  # calls that have returned depend on this work
                failure = partial(
                    DeviceError,
                    f"Kompute could not run queued work ({error}), and the device's tensors "
                    "are lost. Open a new Device to go on",
                )
                self._fail(failure)
                raise failure() from error

    def upload(self, buffer: Buffer, data: Bytes) -> None:
        """A small one waits with the calls, as a copy."""
        may_wait = data.size <= LARGEST_SPARE
        if self._waiting_bytes + data.size > _MOST_WAITING_BYTES and may_wait:
            self.submit()
        if buffer in self.manager.tensors.mirrored:
            self.add(_UPLOAD, (buffer,), data.copy())
        else:
            staging = self.manager.tensors.staging(data.size)
            for start in range(0, data.size, staging.size):
                piece = data[start : start + staging.size]
                job = _staged(self._transfer, Direction.UP, start, piece.size)
                self.blank.add(staging)
                self.add(job, (buffer, staging), piece.copy() if may_wait else piece)
                if not may_wait:
                    self.submit()
        self._waiting_bytes += data.size * may_wait

    def download(self, requests: Sequence[Download]) -> None:
        tensors = self.manager.tensors
        mirrored = [request for request in requests if request.buffer in tensors.mirrored]
        for request in mirrored:
            self._append(_DOWNLOAD, (request.buffer,))
        for request in requests:
            if request.buffer not in tensors.mirrored:
                self._download_staged(request)
        if mirrored:
            self.submit()
        for buffer, offset, destination in mirrored:
            self._copier.read(tensors.mirror(buffer)[offset:], destination)

    def _download_staged(self, request: Download) -> None:
        buffer, offset, destination = request
        skipped = offset % 4
        staging = self.manager.tensors.staging(skipped + destination.size)
        room = staging.size - (4 if skipped else 0)
        for start in range(0, destination.size, room):
            piece = destination[start : start + room]
            first = offset - skipped + start
            job = _staged(self._transfer, Direction.DOWN, first, skipped + piece.size)
            self.blank.add(staging)
            self._append(job, (buffer, staging))
            self.submit()
            self._copier.read(self.manager.tensors.mirror(staging)[skipped:], piece)

    def destroy(self, buffers: Sequence[Buffer]) -> None:
        """Nothing waits."""
        self._batches.clear()
        self._openers.clear()
        self.blank.difference_update(buffers)
        self.manager.destroy(buffers)

    def close(self) -> None:
        self._copier.close()
        self._calls, self._uploads, self._unsent = [], [], deque()
        self._batches.clear()
        self.manager.close()


def _likeness(job: Job, buffers: tuple[Buffer, ...]) -> object:
    """The same for a call of a loop at each turn, though its scalars may change."""
    first = job.steps[0]
    return first.shader if isinstance(first, Dispatch) else first, buffers
