"""The Kompute runtime beside the direct one, and against its targets.

`python -m benchmarks.runtimes` needs `kp`, `psutil` and transformers, but no CUDA. Its exit status
is 1 if a target is missed.
"""

import argparse
import itertools
import multiprocessing
import operator
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import vkcompute as vc
from vkcompute._bench import cases
from vkcompute._bench.harness import (
    CALLS_UNTIL_REPLAY,
    HEADING,
    Case,
    Result,
    random,
    relative_error,
    seconds_per_call,
)
from vkcompute._bench.peers import Peer
from vkcompute.onnx import InferenceSession

from . import kompute_costs

MINILM = "MiniLM-L6 float32, batch 1 x 128"
RUNTIMES = ("kompute", "direct")
SIDE, LOOP_STEPS = 4096, 6000

Row = tuple[str, Callable[[], Callable[[], Any]], float]
"""A name, what readies the call on the default device, and how far the runtimes may differ."""


def groups(peer: Peer) -> Iterator[tuple[str, Iterable[Result]]]:
    if find_spec("kp") is not None:
        yield "Kompute beside the direct runtime", map(compared, rows(SIDE))


def rows(side: int) -> Iterator[Row]:
    def on_device(case: Case) -> Callable[[], Any]:
        return partial(case.ours, *map(vc.asarray, case.inputs()))

    small = Case("x + y, 256 elements", lambda: [random((256,))] * 2, operator.add, operator.add)
    gemms = [cases.gemm((side,) * 3, dtype) for dtype in cases.TOLERANCES]
    for case in (small, cases.clamp(2 * side, 2 * side), *gemms):
        yield case.name, partial(on_device, case), case.tolerance
    array = random((4 * side * side,))
    yield "asarray", lambda: partial(vc.asarray, array), 0
    yield ".numpy()", lambda: vc.asarray(array).numpy, 0

    from . import architectures, models  # late, so that PyTorch is no part of the loop's memory

    def encoder() -> Callable[[], Any]:
        session = InferenceSession(path)
        return lambda: session.run(None, feeds)[0]

    with tempfile.TemporaryDirectory() as folder:
        module, feeds = architectures.built(architectures.SentenceEncoder), models.sentences(1)
        path = architectures.exported(module, feeds, lambda x: [0], Path(folder, "minilm.onnx"))
        yield MINILM, encoder, 1e-4


def compared(row: Row) -> Result:
    (name, ready, tolerance), results, seconds = row, [], []
    for runtime in RUNTIMES:
        with vc.Device(runtime=runtime) as device:
            call = ready()
            for _ in range(CALLS_UNTIL_REPLAY):
                call()
            results.append(np.asarray(call()))
            seconds.append(seconds_per_call(call, device.synchronize, warms_up=True))
    if not (error := relative_error(*results)) <= tolerance:
        raise ArithmeticError(f"{name}: the runtimes differ by {error:.2g} of the norm")
    return Result(name, *seconds, error)


def new_shapes() -> Callable[[], Any]:
    step, numbers = kompute_costs.new_shapes(), itertools.count()
    return lambda: step(next(numbers))


def peak_megabytes_of_loop(runtime: str, steps: int) -> float:
    """The host's resident memory. Call it in a new process."""
    import psutil

    process, peak = psutil.Process(), 0
    with vc.Device(runtime=runtime):
        step = kompute_costs.changing_sizes()
        for number in range(steps):
            step(number)
            peak = max(peak, process.memory_info().rss)
    return peak / 1e6


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.runtimes", description=__doc__)
    parser.add_argument("--side", type=int, default=SIDE, help="of the matrices")
    parser.add_argument("--steps", type=int, default=LOOP_STEPS, help="of the loop")
    options, info = parser.parse_args(), vc.Device(runtime="direct").info
    print(f"{info.name} ({info.driver}): Kompute, with the direct runtime as its peer")
    if info.kind == "software":
        print("This is a software device: its figures say nothing about a GPU.")
    print(HEADING, flush=True)
    results = {}
    for result in map(compared, rows(options.side)):
        results[result.name] = result
        print(result, flush=True)
    print(compared(("A small call on a new shape, and its read", new_shapes, 0)), flush=True)

    megabytes = []
    for runtime in RUNTIMES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            megabytes.append(pool.submit(peak_megabytes_of_loop, runtime, options.steps).result())
    print(f"Host MB in {options.steps:,} steps: {megabytes[0]:,.0f}, beside {megabytes[1]:,.0f}\n")

    mean = statistics.geometric_mean(result.ratio for result in results.values())
    targets = [
        ("MiniLM, ms", results[MINILM].seconds * 1e3, "at most", 8),
        (f"Geometric mean of the first {len(results)} speeds", mean, "at least", 0.35),
        ("Host memory of the loop, MB", megabytes[0], "at most", 600),
    ]
    missed = False
    for name, value, bound, target in targets:
        is_met = value <= target if bound == "at most" else value >= target
        missed |= not is_met
        print(f"{name:<52} {value:10.2f}   {bound} {target}: {'met' if is_met else 'MISSED'}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
