"""`vkcompute check`: each kernel runs once, and is compared with NumPy."""

import argparse
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from .. import _array as gpu
from .._base.errors import DeviceLostError
from .._device.device import Device, devices
from .._runtime.selection import RUNTIMES, choose_device
from .check_cases import Check, all_checks
from .report import Report, explained, reporting
from .speeds import speeds

_NAME_WIDTH = 34


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="an index, or part of a name (default: the best one)")
    parser.add_argument("--runtime", choices=RUNTIMES, help="default: each one that is installed")
    parser.add_argument(
        "--report",
        nargs="?",
        type=Path,
        const=Path(time.strftime("vkcompute-report-%Y%m%d-%H%M%S.txt")),
        metavar="FILE",
        help="also measure speeds, and write all that a bug report needs to a new file "
        "(default: vkcompute-report-DATE-TIME.txt, here)",
    )


def run(arguments: argparse.Namespace) -> int:
    with reporting(arguments.report) as report:
        checks, runtimes = list(all_checks()), _runtimes(arguments)
        passed = failed = 0
        for runtime in runtimes:
            try:
                device = Device(arguments.device, runtime=runtime)
            except Exception as error:
                if len(runtimes) == 1:
                    raise
                report.say(f"The {runtime} runtime FAILED to open: {explained(error)}")
                failed += 1
                continue
            report.say(f"{device.info.name}, {device.runtime} runtime")
            for check in checks:
                report.say(f"  {check.name:<{_NAME_WIDTH}}", end="")
                fault = _fault(check, device)
                report.say(f"FAILED: {fault}" if fault else "ok")
                passed, failed = passed + (not fault), failed + bool(fault)
            if arguments.report:
                failed += _measure(device, report)
        report.say(f"{passed} passed, {failed} failed")
    return int(failed > 0)


def _runtimes(arguments: argparse.Namespace) -> list[str]:
    if arguments.runtime:
        return [arguments.runtime]
    features = choose_device(devices(), arguments.device).features
    has_kompute = find_spec("kp") is not None and "portability_subset" not in features
    return list(RUNTIMES) if has_kompute else ["direct"]


def _fault(check: Check, device: Device) -> str | None:
    try:
        result = check.function(*(gpu.asarray(x, device=device) for x in check.inputs)).numpy()
    except DeviceLostError:
        raise
    except Exception as error:
        return explained(error)
    if result.shape != check.expected.shape:
        return f"the shape is {result.shape}, not {check.expected.shape}"
    wrong = (result != check.expected) & ~(np.isnan(result) & np.isnan(check.expected))
    if check.tolerance:
        allowed = check.tolerance * np.abs(check.expected).max()
        wrong = ~(np.abs(result - check.expected) <= allowed)
    if wrong.any():
        first = f"{result[wrong][0]} for {check.expected[wrong][0]}"
        return f"{wrong.sum()} of {wrong.size} values are wrong, such as {first}"
    return None


def _measure(device: Device, report: Report) -> int:
    """Returns how many measurements failed."""
    report.say("  Speeds" + ", of a software device" * (device.info.kind == "software"))
    failed = 0
    for name, measure in speeds(device).items():
        report.say(f"    {name:<{_NAME_WIDTH - 2}}", end="")
        try:
            outcome = measure()
        except DeviceLostError:
            raise
        except Exception as error:
            outcome, failed = f"FAILED: {explained(error)}", failed + 1
        report.say(outcome)
    return failed
