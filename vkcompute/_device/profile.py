"""Timing each dispatch."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from .._runtime.interface import Timing
from .device import DeviceLike, as_device
from .transfers import Transfer, summaries

__all__ = ["profile"]

_COLUMNS = ("kernel", "computes", "calls", "mean us", "total us", "share", "GB/s", "GFLOP/s")
_TEXT_COLUMNS = 2
_LABEL_WIDTH = 48


@dataclass(frozen=True)
class Record:
    """One dispatch. Times are in seconds, and `start` counts from the first dispatch."""

    kernel: str
    label: str
    """The operations that were fused into it."""
    start: float
    time: float
    bytes: int
    """What it had to read and write."""
    flops: int
    """Counted for matrix products, convolutions and attention; otherwise 0."""

    @property
    def bandwidth(self) -> float:
        """Bytes per second."""
        return self.bytes / self.time if self.time else 0.0

    @property
    def flop_rate(self) -> float:
        """Floating-point operations per second."""
        return self.flops / self.time if self.time else 0.0


@dataclass(repr=False)
class Profile:
    """What `profile` measured. It prints as a table, costliest kernel first."""

    device: str
    clock: str
    """`"device"` or `"host"`."""
    records: list[Record] = field(default_factory=list)
    """One for each dispatch, in order. Filled when the block ends."""
    transfers: list[Transfer] = field(default_factory=list)
    """One for each copy between the host and the device, in order."""

    @property
    def time(self) -> float:
        """The seconds of all dispatches together."""
        return sum(record.time for record in self.records)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a trace in Chrome's JSON format, which Perfetto opens."""
        track = {"pid": 1, "tid": 1}
        title = {"name": f"{self.device} ({self.clock} clock)"}
        events: list[object] = [track | {"ph": "M", "name": "process_name", "args": title}]
        events += [
            track
            | {
                "ph": "X",
                "name": record.kernel,
                "ts": record.start * 1e6,
                "dur": record.time * 1e6,
                "args": {
                    "computes": record.label,
                    "GB/s": record.bandwidth / 1e9,
                    "GFLOP/s": record.flop_rate / 1e9,
                },
            }
            for record in self.records
        ]
        Path(path).write_text(json.dumps({"traceEvents": events}), encoding="utf-8")

    def __repr__(self) -> str:
        alike: defaultdict[tuple[object, ...], list[Record]] = defaultdict(list)
        for record in self.records:
            alike[record.kernel, record.label, record.bytes, record.flops].append(record)
        groups = sorted(alike.values(), key=lambda group: -sum(r.time for r in group))
        total = self.time
        rows = [_COLUMNS, *(_row(group, total) for group in groups)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(
                cell.ljust(width) if column < _TEXT_COLUMNS else cell.rjust(width)
                for column, (cell, width) in enumerate(zip(row, widths, strict=True))
            ).rstrip()
            for row in rows
        ]
        summary = f"{len(self.records)} dispatches in {total * 1e6:,.1f} us on {self.device}"
        return "\n".join([*lines, *summaries(self.transfers), f"{summary} ({self.clock} clock)"])


def _row(records: Sequence[Record], total: float) -> tuple[str, ...]:
    first, time = records[0], sum(record.time for record in records)
    label = first.label
    if len(label) > _LABEL_WIDTH:
        label = label[: _LABEL_WIDTH - 3] + "..."
    rates = (
        f"{amount * len(records) / time / 1e9:,.1f}" if amount and time else ""
        for amount in (first.bytes, first.flops)
    )
    times = (f"{time / len(records) * 1e6:,.1f}", f"{time * 1e6:,.1f}")
    return (first.kernel, label, str(len(records)), *times, f"{time / (total or 1):.0%}", *rates)


@contextmanager
def profile(device: DeviceLike | None = None) -> Iterator[Profile]:
    """Time each dispatch that a device runs inside the `with` block, and list each transfer.

    The result has `.records` and `.transfers`, and prints as a table. `.save(path)` writes a
    Perfetto trace. The direct runtime reads the device's clock; on Kompute the times are the
    host's, and include a submission each. Dispatches do not overlap while they are timed.
    """
    device = as_device(device)
    runtime = device._runtime
    result = Profile(device.info.name, runtime.clock)
    timings: list[Timing] = []
    try:
        with runtime.timing(timings):
            try:
                device._transfers = result.transfers
                yield result
            finally:
                device._transfers = None
    finally:
        result.records = [
            Record(
                d.shader.name, d.label, start - timings[0].start, end - start, d.traffic, d.flops
            )
            for d, start, end in timings
        ]
