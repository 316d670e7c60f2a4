"""Write saved results to `docs/performance.md`: `python -m benchmarks.report FILE...`.

Each group replaces the table of its title, or is added. The chart needs all of its groups.
"""

import json
import statistics
import sys
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

from vkcompute._bench.harness import Result

PAGE = Path(__file__).resolve().parents[1] / "docs" / "performance.md"
MARKER = "<!-- What follows is written by `python -m benchmarks.report`. -->"
# The groups whose peer is eager PyTorch, each with the text that picks its rows.
CHARTED = {
    "GEMM float32": "",
    "GEMM float16": "",
    'GEMM with precision="high"': "cuBLAS float32",
    "Matrix-vector": "",
    "conv2d float16, ResNet-50 at batch 64": "",
    "Other layers float16, batch 64": "",
    "Attention float16": "",
    "Scan and sort, 2**24 elements": "",
    "Softmax": "",
    "Clamp, Gather, reshapes": "",
    "Reductions, copies and norms, 256 MiB": "",
    "Fused element-wise chain": "eager",
    "MiniLM-L6 float32, batch 1 x 128": "eager",
    "ResNet-50 float16, batch 1": "eager",
    "MiniLM-L6 float16, batch 256 x 128": "eager",
    "ResNet-50 float16, batch 32": "eager",
    "EfficientNet-B0 float16, batch 1": "eager",
    "ConvNeXt-T float16, batch 16": "eager",
    "Swin-T float16, batch 1": "eager",
    "ViT-B/16 float16, batch 16": "eager",
    "Whisper-base encoder float16, batch 1": "eager",
    "Upscaler of 256 x 256 float16, batch 1": "eager",
    "Two-layer LSTM of 200 steps float16, batch 1": "eager",
}


def table(title: str, setting: str, results: list[Result]) -> str:
    lines = [
        f"### {title}",
        "",
        setting,
        "",
        "| | Ours, µs | Peer, µs | Speed | Error |",
        "|---|--:|--:|--:|--:|",
    ]
    for r in results:
        times = f"{r.seconds * 1e6:,.1f} | {r.peer_seconds * 1e6:,.1f}"
        error = f"{r.error:.0e}" if r.error else "0"
        lines.append(f"| {r.name} | {times} | {r.ratio:.2f} | {error} |")
    if len(results) > 3 and not any("beside" in result.name for result in results):
        mean = statistics.geometric_mean(result.ratio for result in results)
        lines.append(f"| **Geometric mean** | | | **{mean:.2f}** | |")
    return "\n".join(lines)


def draw(groups: dict[str, list[Result]], title: str) -> None:
    figure, axes = plt.subplots(figsize=(9, 8), layout="constrained")
    for line, (name, text) in enumerate(CHARTED.items()):
        ratios = [result.ratio for result in groups[name] if text in result.name]
        axes.plot(ratios, [line] * len(ratios), "o", color="tab:blue", alpha=0.5)
    ticks = [0.25, 0.5, 1, 2, 4, 8]
    axes.set(xscale="log", title=title, xlabel="Speed beside eager PyTorch CUDA; a dot is one case")
    axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    axes.set_yticks(range(len(CHARTED)), list(CHARTED))
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.axvline(1, color="black", linewidth=1)
    axes.grid(alpha=0.3)
    figure.savefig(PAGE.with_suffix(".png"), dpi=100)


def main(report: dict[str, Any]) -> None:
    groups = {name: [Result(**row) for row in rows] for name, rows in report["groups"].items()}
    if groups.keys() >= CHARTED.keys():
        draw(groups, report["device"])
    setting = f"{report['device'].partition(' (')[0]}, {report['date']}."
    kept, _, written = PAGE.read_text(encoding="utf-8").partition(MARKER)
    tables = {x.partition("\n")[0]: f"### {x.strip()}" for x in written.split("### ")[1:]}
    tables |= {title: table(title, setting, results) for title, results in groups.items()}
    PAGE.write_text("\n\n".join([kept + MARKER, *tables.values()]) + "\n", encoding="utf-8")


for path in sys.argv[1:]:
    main(json.loads(Path(path).read_bytes()))
