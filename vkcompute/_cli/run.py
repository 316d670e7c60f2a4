"""`vkcompute run`: run an ONNX model once for its outputs, and then for its latency."""

import argparse
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.dtypes import is_floating
from .._device.device import Device
from ..onnx import InferenceSession
from ..onnx._interface import NodeArg
from .array_files import Arrays, check_destination, read_arrays, write_archive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="an .onnx file")
    parser.add_argument(
        "inputs",
        nargs="*",
        default=[],
        help=".npz files, or .npy files in the order of the model's inputs or as NAME=FILE "
        "(default: random values)",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="the .npz file to write (default: MODEL.outputs.npz, here)",
    )
    parser.add_argument(
        "--size",
        action="append",
        default=[],
        type=_named_size,
        metavar="NAME=N",
        help="a free size of the random inputs (default: 1)",
    )
    parser.add_argument("--precision", choices=["float32", "float16"], default="float32")
    parser.add_argument("--device", help="an index, or part of a name")
    parser.add_argument("--runs", type=_count, default=10, help="timed runs (default: 10)")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0: got {text!r}")
    return int(text)


def _named_size(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"expected NAME=N: got {text!r}")
    return name, _count(size)


def run(arguments: argparse.Namespace) -> int:
    which = arguments.device
    device = Device(int(which) if which and which.isdecimal() else which)
    destination = arguments.output or Path(f"{arguments.model.stem}.outputs.npz")
    sources = [arguments.model, *(Path(_name_and_path(item)[1]) for item in arguments.inputs)]
    check_destination(destination, sources)
    if arguments.inputs and arguments.size:
        raise ValueError("--size is for random inputs: the input files have their own sizes")
    session = InferenceSession(arguments.model, device=device, precision=arguments.precision)
    check_destination(destination, session._model.data_paths)
    if arguments.inputs:
        feeds = _read_feeds(arguments.inputs, [value.name for value in session.get_inputs()])
    else:
        feeds = _random_feeds(session.get_inputs(), dict(arguments.size))

    started = time.perf_counter()
    results = session.run(None, feeds)
    first_run = time.perf_counter() - started
    outputs = {value.name: x for value, x in zip(session.get_outputs(), results, strict=True)}
    write_archive(destination, outputs)
    latencies = []
    for _ in range(arguments.runs):
        started = time.perf_counter()
        session.run(None, feeds)
        latencies.append(time.perf_counter() - started)
    workloads = session._model.last_workloads()

    print(f"device      {device.info.name}, {device.runtime} runtime")
    for role, arrays in (("input", feeds), ("output", outputs)):
        for name, array in arrays.items():
            print(f"{role:<12}{name!r}: {array.dtype} {list(array.shape)}")
    print(
        f"latency     {statistics.median(latencies) * 1e3:.3f} ms (median of {arguments.runs}, "
        f"transfers included); first run {first_run * 1e3:.0f} ms"
    )
    segments = f" in {len(workloads)} segments" * (len(workloads) > 1)
    print(f"dispatches  {sum(workload.dispatch_count for workload in workloads)}{segments}")
    print(
        f"memory      {session._model.weight_bytes(*workloads) / 1e6:.2f} MB of weights, "
        f"{max(x.auxiliary_bytes for x in workloads) / 1e6:.2f} MB of scratch"
    )
    print(f"wrote       {destination}")
    return 0


def _name_and_path(item: str) -> tuple[str, str]:
    name, separator, path = item.partition("=")
    return (name, path) if separator and not Path(item).exists() else ("", item)


def _read_feeds(items: Sequence[str], names: Sequence[str]) -> Arrays:
    named, unnamed = list[tuple[str, NDArray[Any]]](), []
    for item in items:
        name, path = _name_and_path(item)
        loaded = read_arrays(path)
        if isinstance(loaded, dict):
            named += loaded.items()
        elif name:
            named.append((name, loaded))
        else:
            unnamed.append(loaded)
    feeds = dict(named)
    free = [name for name in names if name not in feeds]
    if len(feeds) < len(named) or len(unnamed) > len(free):
        raise ValueError(f"got more than one array for an input: the inputs are {list(names)}")
    return feeds | dict(zip(free, unnamed, strict=False))


def _random_feeds(inputs: Sequence[NodeArg], sizes: dict[str, int]) -> Arrays:
    """Normal floats. Integers are 0 or 1, which are valid as indices and as masks."""
    free = sorted({size for value in inputs for size in value.shape if isinstance(size, str)})
    if unknown := sorted(sizes.keys() - free):
        raise ValueError(f"the model has no free size {unknown[0]!r}: it has {free}")
    rng, feeds = np.random.default_rng(0), {}
    for value in inputs:
        shape = [
            size if isinstance(size, int) else sizes.get(size or "", 1) for size in value.shape
        ]
        values = (
            rng.standard_normal(shape) if is_floating(value._dtype) else rng.integers(0, 2, shape)
        )
        feeds[value.name] = np.asarray(values, value._dtype)
    return feeds
