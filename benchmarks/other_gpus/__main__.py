"""Compile our kernels with Mesa's drivers for GPUs that are not here, and print what they report.

Nothing runs on these chips: the figures are compiler statistics, and neither timings nor results.
"""

import argparse
import itertools
import subprocess
import sys
from collections.abc import Iterator, Sequence

from vkcompute._runtime.info import TIERS, DeviceInfo

from . import records
from .cases import CASES, MAIN
from .chips import CHIPS, ROOT, Driver
from .compiling import Compiled, compile_for

DIRECT_TIER, KOMPUTE_TIER = "matrix", "subgroup"
NOTICE = "Compiler statistics, not timings or results: nothing runs on these chips."


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.other_gpus", description=__doc__)
    add = parser.add_argument
    add(
        "--chips", nargs="+", choices=CHIPS, default=list(CHIPS), metavar="CHIP", help="%(choices)s"
    )
    add("--cases", nargs="+", default=[""], metavar="TEXT", help="those with this in their name")
    add("--tier", choices=TIERS, help="the highest that a chip may use; Kompute's is subgroup")
    add("--verbose", action="store_true", help="print all of the driver's statistics")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--check", action="store_true", help="fail on a spill in a main case, or a stale record")
    mode("--record", action="store_true", help="rewrite the tests' records of the devices")
    arguments = parser.parse_args()
    offered = MAIN if arguments.check else CASES
    if unknown := [text for text in arguments.cases if not any(text in name for name in offered)]:
        parser.error(f"no case has {unknown[0]!r} in its name. They are: {', '.join(offered)}")
    arguments.cases = [name for name in offered if any(text in name for text in arguments.cases)]
    return arguments


def print_table(driver: Driver, pipelines: Sequence[Compiled], verbose: bool) -> None:
    headings = [*(name or "" for name in driver.statistics), "Compile, s"]

    def print_row(case: str, shader: str, cells: Sequence[object]) -> None:
        shown = (f"{x!s:>{len(name)}}" for name, x in zip(headings, cells, strict=True) if name)
        print(f"{case:26}{shader:20}", *shown, sep="  ")

    print_row("Case", "Shader", headings)
    for case, shader, seconds, statistics in pipelines:
        print_row(case, shader, [*driver.figures(statistics), f"{seconds:.2f}"])
        if verbose:
            print("   ", ", ".join(f"{name}: {value}" for name, value in statistics.items()))


def shortcomings(driver: Driver, pipelines: Sequence[Compiled]) -> Iterator[str]:
    for case, shader, _, statistics in pipelines:
        figures = driver.figures(statistics)
        if figures.spills:
            yield f"{case}: {shader} spills {figures.spills}"
        if driver.fewest_waves and figures.occupancy < driver.fewest_waves:
            yield f"{case}: {shader} has {figures.occupancy} wave for each SIMD"


def stale_fields(chip: str, found: DeviceInfo) -> list[str]:
    differences = records.differences(records.load()[chip], found)
    return [f"{difference}: run with --record" for difference in differences]


def examine(name: str, tier: str, arguments: argparse.Namespace) -> list[str]:
    """Prints a chip's figures, and returns what is amiss."""
    driver = CHIPS[name].driver
    info, pipelines = compile_for(CHIPS[name], arguments.cases, tier)
    print(f"\n{name}, up to the {tier} tier: {info.name}, {info.driver}")
    if not arguments.check:
        print_table(driver, pipelines, arguments.verbose)
    spilling = sum(driver.figures(pipeline.statistics).spills > 0 for pipeline in pipelines)
    seconds = sum(pipeline.seconds for pipeline in pipelines)
    print(f"{spilling} of {len(pipelines)} pipelines spill. Compiling took {seconds:.1f} s.")
    findings = [*shortcomings(driver, pipelines), *stale_fields(name, info)]
    return [f"{name}, {tier}: {finding}" for finding in findings]


def main() -> None:
    arguments = parse_arguments()
    if status := subprocess.call(ROOT / "ci" / "fetch-mesa"):
        sys.exit(status)
    if arguments.record:
        found = {name: compile_for(CHIPS[name], [], DIRECT_TIER)[0] for name in arguments.chips}
        records.save(records.load() | found)
        return
    tiers = [arguments.tier or DIRECT_TIER]
    if arguments.check and not arguments.tier:
        tiers.append(KOMPUTE_TIER)
    print(NOTICE)
    findings = []
    for name, tier in itertools.product(arguments.chips, tiers):
        findings += examine(name, tier, arguments)
    print("", *findings or ["No spills, and two waves or more on AMD."], sep="\n")
    sys.exit(1 if findings and arguments.check else 0)


if __name__ == "__main__":
    main()
