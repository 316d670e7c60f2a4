"""Checks that long runs leak nothing: `python benchmarks/soak.py [--calls N] [--cycles N]`.

It makes calls over ever-changing shapes, and then opens and closes the device again and again.
Each half is measured once the caches are full and at its end. The exit status is 1 if anything
grew. Lavapipe before version 26 leaks memory of its own. Progress goes to the standard error, and
so does each thread's stack if a step takes a minute.
"""

import argparse
import ctypes
import faulthandler
import gc
import math
import platform
import sys
import threading
import time
from collections import Counter

import numpy as np
import psutil

import vkcompute as vc

MIB = 1 << 20
# How much each figure may grow. The caches hold other entries at each moment, of other sizes.
SLACK = {
    "host bytes": 24 * MIB,
    "device bytes": 0,
    "Python objects": 5000,
    "Vulkan objects": 32,
    "threads": 0,
    "open files": 0,
}
CALLS_PER_TURN = 4
REPORT_SECONDS, STUCK_SECONDS = 5, 60


def count_vulkan_objects():
    """A counter of the objects that the direct runtime has made and not destroyed."""
    from vkcompute._runtime.api import Functions

    live, look_up = Counter(), Functions.__getattr__
    changes = {"vkCreate": 1, "vkAllocate": 1, "vkDestroy": -1, "vkFree": -1}

    def counting(api, name):
        function = look_up(api, name)
        change = next((n for prefix, n in changes.items() if name.startswith(prefix)), 0)
        if not change or name == "vkAllocateDescriptorSets":  # sets go with their pool
            return function

        def counted(*arguments):
            live["objects"] += change
            return function(*arguments)

        setattr(api, name, counted)
        return counted

    Functions.__getattr__ = counting
    return live


def measure(live):
    device, process = vc.default_device(), psutil.Process()
    device.memory.release()
    turn(0)  # lavapipe frees the pipelines that were destroyed at its next submission
    device.memory.release()
    gc.collect()
    if platform.libc_ver()[0] == "glibc":  # which would keep the freed pages
        ctypes.CDLL(None).malloc_trim(0)
    return {
        "host bytes": process.memory_info().rss,
        "device bytes": device.memory.reserved,
        "Python objects": len(gc.get_objects()),
        "Vulkan objects": live["objects"],
        "threads": threading.active_count(),
        "open files": process.num_fds() if psutil.POSIX else len(process.open_files()),
    }


@vc.compile
def sharpen(x):
    for _ in range(4):
        x = vc.nn.softmax(x * 2.0)
    return x


def turn(number):
    """Four calls, on a shape that does not come again soon."""
    values = np.full((2 + number % 7919, 4), number % 13, np.float32)
    x = vc.asarray(values)
    result = sharpen(x * (1 / (number + 1))) + x
    if number % 64 == 0:
        np.testing.assert_allclose(result.numpy(), values + 0.25, rtol=1e-6)


def cycle(number):
    turn(64)
    vc.default_device().close()


def with_progress(title, numbers, count, start):
    reported = -math.inf
    for number in numbers:
        if (now := time.monotonic()) - reported >= REPORT_SECONDS:
            reported, host = now, psutil.Process().memory_info().rss / MIB
            line = f"{title}: {number / count:.0%}, {now - start:.0f} s, {host:.0f} MiB"
            print(line, file=sys.stderr, flush=True)
            # It needs no GIL, which `kp` holds while it waits.
            faulthandler.dump_traceback_later(STUCK_SECONDS, repeat=True)
        yield number


def stays_flat(title, step, count, live):
    figures, start = [], time.monotonic()
    for numbers in (range(count // 2), range(count // 2, count)):
        for number in with_progress(title, numbers, count, start):
            step(number)
        # A leak shows in both readings. A driver's threads may hold many MB for a moment.
        first = measure(live)
        step(numbers.stop)
        figures.append({name: min(first[name], n) for name, n in measure(live).items()})
    print(f"{title:<24}{'halfway':>16}{'at the end':>16}")
    grown = [name for name in SLACK if figures[1][name] > figures[0][name] + SLACK[name]]
    for name in SLACK:
        verdict = "  GREW" if name in grown else ""
        print(f"  {name:<22}{figures[0][name]:>16,}{figures[1][name]:>16,}{verdict}")
    return not grown


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=100_000)
    parser.add_argument("--cycles", type=int, default=100)
    parser.add_argument("--plans", type=int, help="cache fewer plans, so that a short run fills it")
    options = parser.parse_args()
    live = count_vulkan_objects()
    sys.stdout.reconfigure(line_buffering=True)  # a run that is cut short keeps what it found
    print(vc.default_device())
    if options.plans:
        vc.default_device()._plans.capacity = options.plans
    results = [
        stays_flat(f"{options.calls:,} calls", turn, options.calls // CALLS_PER_TURN, live),
        stays_flat(f"{options.cycles:,} cycles", cycle, options.cycles, live),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
