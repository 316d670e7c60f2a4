"""Ordering dependent work inside one submission, with the three operations that `kp` has.

| Operation | Records |
|---|---|
| `OpAlgoDispatch` | A barrier from transfers to shader reads on each tensor; the dispatch |
| `OpTensorSyncLocal` | A barrier from shader writes to transfers; a copy to the tensor's mirror |
| `OpTensorSyncDevice` | A copy from the mirror |

A mirror is the staging memory of a `device` tensor. The first two barriers chain into one between
dispatches. That orders all execution, but publishes only the copied tensor's writes, so a smaller
tensor cannot stand in for it. No operation puts a barrier on a mirror, so each can be used once in
a submission. What cannot be ordered like this starts the next one.
"""

from collections.abc import Container
from enum import Enum
from typing import NamedTuple

from ..._base.integers import ceil_divide, next_power_of_two
from ..interface import Buffer, Dispatch, Shader

_DISPATCHES_PER_SUBMISSION = 512
_FEW_GROUPS = 128
_LITTLE_WORK = 1 << 20


class Direction(Enum):
    UP = "OpTensorSyncDevice"
    DOWN = "OpTensorSyncLocal"


class Copy(NamedTuple):
    """Between tensors and their mirrors."""

    direction: Direction
    tensors: tuple[Buffer, ...]


class Algorithm(NamedTuple):
    """All that one of `kp`'s is tied to. Each has a pipeline of its own."""

    tensors: tuple[Buffer, ...]
    shader: Shader
    groups: tuple[int, int, int]


class Run(NamedTuple):
    algorithm: Algorithm
    push_constants: bytes


class Submission(NamedTuple):
    operations: tuple[Copy | Run, ...]
    uploads: tuple[tuple[Buffer, int], ...]
    """The mirrors to fill first, each with the number of its upload in the batch."""


class Ordering:
    """Takes work in order, and adds copies or ends a submission wherever there is a hazard."""

    def __init__(self, mirrored: Container[Buffer], long_work: int) -> None:
        self.submissions: list[Submission] = []
        self._mirrored = mirrored
        self._long_work = long_work
        self._upload_count = 0
        self._begin()

    def _begin(self) -> None:
        self._operations: list[Copy | Run] = []
        self._uploads: list[tuple[Buffer, int]] = []
        self._dispatches = self._work = 0
        self._bound: set[Buffer] = set()
        self._copied: set[Buffer] = set()
        """Their mirrors are spent."""
        self._unpublished: dict[Buffer, None] = {}
        """Written by a shader, and not copied since. In order, so that choices recur."""
        self._being_read: set[Buffer] = set()
        """Bound since the last barrier."""
        self._just_uploaded: set[Buffer] = set()
        """A dispatch's barrier admits only reads to these."""

    def end_submission(self) -> None:
        if self._operations:
            self.submissions.append(Submission(tuple(self._operations), tuple(self._uploads)))
            self._begin()

    def dispatch(self, dispatch: Dispatch, tensors: tuple[Buffer, ...]) -> None:
        written = [t for t, b in zip(tensors, dispatch.bindings, strict=True) if b.writes]
        work = dispatch.work
        if (
            self._work + work > self._long_work
            or self._dispatches == _DISPATCHES_PER_SUBMISSION
            or not self._just_uploaded.isdisjoint(written)
        ):
            self.end_submission()
        elif needed := [tensor for tensor in tensors if tensor in self._unpublished]:
            self._publish(tuple(dict.fromkeys(needed)))
        elif not self._being_read.isdisjoint(written):  # any barrier will do
            cheapest = min(self._unpublished, key=self._cost_of_copy, default=written[0])
            self._publish((cheapest,))
        self._operations.append(run_of(dispatch, tensors))
        self._dispatches += 1
        self._work += work
        self._bound.update(tensors)
        self._being_read.update(tensors)
        self._just_uploaded.difference_update(tensors)
        self._unpublished.update(dict.fromkeys(written))

    def upload(self, tensor: Buffer) -> None:
        if tensor in self._bound or tensor in self._copied:
            self.end_submission()
        self._operations.append(Copy(Direction.UP, (tensor,)))
        self._uploads.append((tensor, self._upload_count))
        self._upload_count += 1
        self._copied.add(tensor)
        self._just_uploaded.add(tensor)

    def download(self, tensor: Buffer) -> None:
        if tensor in self._copied:
            if tensor not in self._unpublished:
                return  # the mirror has it already
            self.end_submission()
        self._publish((tensor,))

    def _can_copy(self, tensor: Buffer) -> bool:
        return tensor in self._mirrored and tensor not in self._copied

    def _cost_of_copy(self, tensor: Buffer) -> tuple[bool, int]:
        return not self._can_copy(tensor), tensor.size

    def _publish(self, tensors: tuple[Buffer, ...]) -> None:
        if not all(map(self._can_copy, tensors)):
            self.end_submission()
            return
        self._operations.append(Copy(Direction.DOWN, tensors))
        self._copied.update(tensors)
        self._being_read.clear()
        for tensor in tensors:
            self._unpublished.pop(tensor, None)
            self._work += tensor.size


def run_of(dispatch: Dispatch, tensors: tuple[Buffer, ...]) -> Run:
    algorithm = Algorithm(tensors, dispatch.shader, _recurring_groups(dispatch))
    return Run(algorithm, dispatch.push_constants)


def _recurring_groups(dispatch: Dispatch) -> tuple[int, int, int]:
    """Rounded up, so that nearby shapes find the same algorithm. Most where groups are cheap."""
    count, rows, _ = dispatch.groups
    if rows > 1 or not dispatch.shader.ignores_spare_groups:
        return dispatch.groups
    for rounded in (16, 256):
        if count <= rounded and dispatch.work * rounded <= count * _LITTLE_WORK:
            return rounded, 1, 1
    if count <= _FEW_GROUPS:
        return next_power_of_two(count), 1, 1
    step = next_power_of_two(count) // 8
    return min(ceil_divide(count, step) * step, 65535), 1, 1
