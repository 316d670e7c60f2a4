"""Write saved results to `docs/performance.md`: `python -m benchmarks.report FILE...`.

Each group replaces the table of its title, or is added. The summary and the chart are then made
from all of the page's tables.
"""

import json
import statistics
import sys
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

from vkcompute._bench.harness import Result

PAGE = Path(__file__).resolve().parents[1] / "docs" / "performance.md"
TABLES = "<!-- What follows is written by `python -m benchmarks.report`. -->"
SUMMARY = "<!-- The summary is written by `python -m benchmarks.report`. -->"
SUMMARY_END = "<!-- End of the summary. -->"
# The groups whose peer is eager PyTorch, each with the text that picks its rows.
OPERATORS = {
    "GEMM float32": "",
    "GEMM float16": "",
    "Matrix-vector": "",
    "conv2d float16, ResNet-50 at batch 64": "",
    "Other layers float16, batch 64": "",
    "Attention float16": "",
    "Softmax": "",
    "Clamp, Gather, reshapes": "",
    "Reductions, copies and norms, 256 MiB": "",
    "Scan and sort, 2**24 elements": "",
    "Fused element-wise chain": "eager",
    "One small eager call": "",
}
MODEL_PEERS = ("beside eager", "beside CUDA graphs", "beside WebGPU in")

Groups = dict[str, list[Result]]


def line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def heading(*names: str) -> list[str]:
    return [line(*names), "|---|" + "--:|" * (len(names) - 1)]


def table(title: str, setting: str, results: list[Result]) -> str:
    lines = [
        f"### {title}",
        "",
        setting,
        "",
        *heading("", "Ours, µs", "Peer, µs", "Speed", "Error"),
    ]
    for r in results:
        times = (f"{seconds * 1e6:,.1f}" for seconds in (r.seconds, r.peer_seconds))
        lines.append(line(r.name, *times, f"{r.ratio:.2f}", f"{r.error:.0e}" if r.error else "0"))
    if len(results) > 3 and not any("beside" in result.name for result in results):
        mean = statistics.geometric_mean(result.ratio for result in results)
        lines.append(f"| **Geometric mean** | | | **{mean:.2f}** | |")
    return "\n".join(lines)


def results_in(text: str) -> list[Result]:
    """The inverse of `table`."""
    rows = [row.strip("| ").split(" | ") for row in text.splitlines() if row.startswith("| ")]
    return [
        Result(row[0], *(float(time.replace(",", "")) / 1e6 for time in row[1:3]), float(row[4]))
        for row in rows[1:]
        if len(row) == 5
    ]


def picked(results: list[Result], text: str) -> list[Result]:
    return [result for result in results if text in result.name]


def models(groups: Groups) -> Groups:
    return {title: results for title, results in groups.items() if picked(results, "first call")}


def summary(groups: Groups) -> str:
    lines = heading("Model", "ms", "Eager", "CUDA graphs", "WebGPU", "First call, s")
    for title, results in models(groups).items():
        speeds = ("".join(f"{x.ratio:.2f}" for x in picked(results, peer)) for peer in MODEL_PEERS)
        (first,) = picked(results, "first call")
        lines.append(
            line(title, f"{results[0].seconds * 1e3:.2f}", *speeds, f"{first.seconds:.1f}")
        )
    lines += ["", *heading("Operators", "Cases", "Least", "Geometric mean", "Most")]
    for title, text in OPERATORS.items():
        ratios = [result.ratio for result in picked(groups[title], text)]
        speeds = (f"{x(ratios):.2f}" for x in (min, statistics.geometric_mean, max))
        lines.append(line(title, str(len(ratios)), *speeds))
    return "\n".join(lines)


def draw(groups: Groups) -> None:
    charted = dict.fromkeys(models(groups), MODEL_PEERS[0]) | OPERATORS
    figure, axes = plt.subplots(figsize=(9, 8), layout="constrained")
    for height, (title, text) in enumerate(charted.items()):
        ratios = [result.ratio for result in picked(groups[title], text)]
        axes.plot(ratios, [height] * len(ratios), "o", color="tab:blue", alpha=0.5)
    ticks = [0.25, 0.5, 1, 2, 4, 8]
    axes.set(xscale="log", xlabel="Speed beside eager PyTorch CUDA; a dot is one case")
    axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    axes.set_yticks(range(len(charted)), list(charted))
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.axvline(1, color="black", linewidth=1)
    axes.grid(alpha=0.3)
    figure.savefig(PAGE.with_suffix(".png"), dpi=100)


def main(reports: list[dict[str, Any]]) -> None:
    text, _, written = PAGE.read_text(encoding="utf-8").partition(TABLES)
    tables = {x.partition("\n")[0]: f"### {x.strip()}" for x in written.split("### ")[1:]}
    for report in reports:
        setting = f"{report['device'].partition(' (')[0]}, {report['date']}."
        for title, rows in report["groups"].items():
            tables[title] = table(title, setting, [Result(**row) for row in rows])
    groups = {title: results_in(lines) for title, lines in tables.items()}
    draw(groups)
    before, after = text.partition(SUMMARY)[0], text.partition(SUMMARY_END)[2]
    parts = [before + SUMMARY, summary(groups), SUMMARY_END + after + TABLES, *tables.values()]
    PAGE.write_text("\n\n".join(parts) + "\n", encoding="utf-8")


main([json.loads(Path(path).read_bytes()) for path in sys.argv[1:]])
