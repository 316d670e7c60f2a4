"""`vkcompute bench`: the short form of the benchmark, on this machine's GPU."""

import argparse

from .._bench.cases import short_form
from .._bench.harness import HEADING, measure
from .._bench.peers import best_peer
from .._device.device import default_device


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--size", type=int, help="the matrices' side (default: 4096, or 256 on a software device)"
    )


def run(arguments: argparse.Namespace) -> int:
    device = default_device()
    is_software = device.info.kind == "software"
    side = (256 if is_software else 4096) if arguments.size is None else arguments.size
    if side < 1:
        raise ValueError(f"--size must be at least 1: got {side}")
    peer = best_peer()
    print(f"{device.info.name}, {device.runtime} runtime, beside {peer.name}")
    if is_software:
        print("This is a software device: its timings say nothing about a GPU.")
    print(HEADING)
    for case in short_form(peer, side):
        print(measure(case, peer), flush=True)
    return 0
