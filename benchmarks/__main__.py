"""Check, then time, each case beside PyTorch CUDA, or NumPy where a suite can use that."""

import argparse
import json
import statistics
import sys
import time
from importlib import import_module
from pathlib import Path

import vkcompute as vc
from vkcompute._bench.harness import HEADING, Case, measure
from vkcompute._bench.peers import best_peer

# Each is a module whose `groups(peer)` yields a title and its cases, or its finished results.
SUITES = (
    "operators",
    "fusion",
    "library",
    "fourier",
    "linear_algebra",
    "layers",
    "host",
    "models",
    "quantized",
    "packed",
    "against_ncnn",
    "runtimes",
)
# The groups that `--summary` runs, by how their titles start.
SUMMARY = {
    "models": ("",),
    "operators": ("GEMM float16", "Matrix-vector", "Clamp, Gather"),
    "library": ("conv2d", "Other layers", "Attention", "Scan and sort"),
    "host": ("One small eager call",),
}
RUN_BESIDE_NUMPY = ("operators", "host", "packed")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--only", default="", help="run the groups whose titles hold this text")
    parser.add_argument("--summary", action="store_true", help="the models and the main kernels")
    parser.add_argument("--save", type=Path, help="write the results to this JSON file")
    arguments = parser.parse_args()
    device, peer = vc.default_device(), best_peer()
    if device.info.kind == "software":
        sys.exit(f"{device.info.name} is a software device: its timings say nothing about a GPU")
    available = RUN_BESIDE_NUMPY if peer.is_numpy else SUITES
    if arguments.summary:
        available = tuple(suite for suite in SUMMARY if suite in available)
    if unknown := set(arguments.suites) - set(available):
        parser.error(f"beside {peer.name} the suites are {available}, not {sorted(unknown)}")

    report = {
        "device": f"{device.info.name} ({device.info.driver}), {device.runtime} runtime",
        "peer": peer.name,
        "date": time.strftime("%Y-%m-%d"),
        "groups": {},
    }
    print(f"{report['device']}, beside {peer.name}\n{HEADING}")
    for suite in arguments.suites or available:
        for title, cases in import_module(f"benchmarks.{suite}").groups(peer):
            is_left_out = arguments.summary and not title.startswith(SUMMARY[suite])
            if is_left_out or arguments.only not in title:
                continue
            print(f"\n{title}")
            results = []
            for case in cases:
                results.append(measure(case, peer) if isinstance(case, Case) else case)
                print(results[-1], flush=True)
            ratios = [result.ratio for result in results]
            print(
                f"geometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}"
            )
            report["groups"][title] = [result._asdict() for result in results]
            if arguments.save:
                arguments.save.write_text(json.dumps(report, indent=1), encoding="utf-8")


if __name__ == "__main__":
    main()
