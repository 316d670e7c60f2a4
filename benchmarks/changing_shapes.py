"""Inputs whose sizes change on every call: `python -m benchmarks.changing_shapes [WORK...]`.

Each size is met once, with no warm-up. So a mean counts every plan and
pipeline that had to be made. It needs a GPU, and for the last row of `llama` a `llama-bench`.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import psutil
import torch
from torch import nn
from transformers import DynamicCache, LlamaConfig, LlamaForCausalLM

import vkcompute as vc
from benchmarks import decoding
from benchmarks.architectures import Feeds, SentenceEncoder, built, exported, upscaler
from benchmarks.models import TOLERANCES, Eager, checked_error
from vkcompute._bench.harness import random
from vkcompute._bench.peers import best_peer
from vkcompute.onnx import InferenceSession, OrtValue

PROMPT, TOKENS, LONG_TEXT = 32, 128, 2048
MIB = 1 << 20


class Decoder(nn.Module):
    """A Llama with its past keys and values as inputs and outputs."""

    def __init__(self, config: decoding.Config) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.llama = LlamaForCausalLM(LlamaConfig(**config))

    def forward(self, tokens: Any, mask: Any, positions: Any, *past: Any) -> tuple[Any, ...]:
        cache = DynamicCache()
        for layer, pair in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(*pair, layer)
        logits = self.llama(tokens, mask, positions, cache).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))


def each_timed(call: Callable[[Any], Any], items: Iterable[Any]) -> tuple[list[float], list[Any]]:
    """The seconds of each call, and its result."""
    seconds, results = [], []
    for item in items:
        start = time.perf_counter()
        results.append(call(item))
        seconds.append(time.perf_counter() - start)
    return seconds, results


def row(work: str, ours: Sequence[float], theirs: Sequence[float], error: float) -> None:
    cells = [work]
    for average in (statistics.median, statistics.mean):
        a, b = average(ours), average(theirs)
        cells += [f"{a * 1e3:,.3f}", f"{b * 1e3:,.3f}", f"{b / a:.2f}"]
    print(f"| {' | '.join(cells)} | {error:.0e} |", flush=True)


def worst_error(results: Iterable[Any], expected: Iterable[Any], tolerance: float) -> float:
    return max(checked_error(*pair, tolerance) for pair in zip(results, expected, strict=True))


def memory() -> str:
    host, device = psutil.Process().memory_info().rss, vc.default_device().memory.reserved
    return f"{host / MIB:,.0f} MiB on the host, {device / MIB:,.0f} on the device"


def beside_torch(
    work: str, model: nn.Module, path: Path, runs: list[Feeds], precision: str
) -> InferenceSession:
    session, peer = InferenceSession(path, precision=precision), best_peer()
    torch.backends.cudnn.benchmark = False  # it would tune anew for each size
    theirs, _ = each_timed(Eager(peer, model, precision), runs)
    ours, results = each_timed(lambda feeds: session.run(None, feeds)[0], runs)
    error = worst_error(results, map(Eager(peer, model, "float32"), runs), TOLERANCES[precision])
    row(f"{work}, beside PyTorch CUDA", ours, theirs, error)
    repeated = [each_timed(lambda feeds: session.run(None, feeds), [x] * 5)[0][-1] for x in runs]
    row("The same, beside its own repeated call", ours, repeated, error)
    print(session)
    return session


def sentences(folder: Path, options: argparse.Namespace) -> None:
    rng = np.random.default_rng(0)

    def feeds(length: int, batch: int = 1) -> Feeds:
        tokens = rng.integers(1000, 30000, (batch, length))
        return {"tokens": tokens, "mask": np.ones_like(tokens)}

    model = built(SentenceEncoder)
    path = exported(model, feeds(128, 2), lambda x: [0, 1], folder / "minilm.onnx")
    lengths = (rng.permutation(512) + 1).tolist()
    runs = [feeds(length) for length in lengths[:200]]
    session = beside_torch("MiniLM float32, 200 lengths", model, path, runs, "float32")
    each_timed(lambda length: session.run(None, feeds(length)), lengths[200:])
    print(f"For all lengths up to 512: {session}")


def images(folder: Path, options: argparse.Namespace) -> None:
    sizes = np.random.default_rng(0).integers(128, 321, (40, 2)).tolist()
    runs, model = [{"image": random((1, 3, *size))} for size in sizes], built(upscaler)
    path = exported(model, {"image": random((1, 3, 16, 16))}, lambda x: [2, 3], folder / "up.onnx")
    beside_torch("Upscaler float16, 40 sizes", model, path, runs, "float16")


def llama(folder: Path, options: argparse.Namespace) -> None:
    config = decoding.MODELS["135M"]
    names = [f"past{i}" for i in range(2 * config["num_hidden_layers"])]
    text = np.random.default_rng(0).integers(config["vocab_size"], size=(1, LONG_TEXT))

    def cache(length: int) -> list[Any]:
        return [random((1, config["num_key_value_heads"], length, 64)) for _ in names]

    def feeds(start: int, stop: int) -> Feeds:
        positions, mask = np.arange(start, stop)[None], np.ones((1, stop), np.int64)
        return {"tokens": text[:, start:stop], "mask": mask, "positions": positions}

    def stepper(run: Callable[..., Any], wrap: Callable[[Any], Any]) -> Callable[[int], Any]:
        past = list(map(wrap, cache(0)))

        def step(position: int) -> Any:
            new = feeds(position if position >= PROMPT else 0, position + 1)
            inputs = {name: wrap(x) for name, x in new.items()}
            logits, *past[:] = run(None, inputs | dict(zip(names, past, strict=True)))
            return logits.numpy() if isinstance(logits, OrtValue) else logits

        return step

    example = feeds(5, 8) | dict(zip(names, cache(5), strict=True))
    path = exported(Decoder(config), example, lambda x: [1 + (x.ndim == 4)], folder / "llama.onnx")
    positions = range(PROMPT - 1, PROMPT + TOKENS)
    theirs, expected = each_timed(
        stepper(onnxruntime.InferenceSession(path).run, np.copy), positions
    )
    ours, results = each_timed(stepper(InferenceSession(path).run, np.asarray), positions)
    error = worst_error(results, expected, TOLERANCES["float32"])
    row("135M Llama float32 through `run`, beside onnxruntime's CPU", ours, theirs, error)

    session = InferenceSession(path, precision="float16")
    step = stepper(session.run_with_ort_values, OrtValue.ortvalue_from_numpy)
    ours, results = each_timed(step, positions)
    error = worst_error(results, expected, TOLERANCES["float16"])
    if options.llama_bench:
        rates = decoding.peer_rates(options.llama_bench, config, decoding.random_weights(config))
        theirs = [1 / rates[0, decoding.STEPS]]
        row("The same in float16 with OrtValues, beside llama.cpp", ours, theirs, error)
    for start in range(positions.stop, LONG_TEXT, 472):
        seconds, _ = each_timed(lambda n: step(n).size, range(start, min(start + 472, LONG_TEXT)))
        print(f"From token {start}: {statistics.median(seconds) * 1e3:.2f} ms, then {memory()}")
    print(session)


def rows(folder: Path, options: argparse.Namespace) -> None:
    data, weight = random((10_032, 64)), vc.asarray(random((64, 64)))
    table, ends = vc.asarray(data), range(49, 10_000, 50)

    def step(batch: vc.Tensor) -> vc.Tensor:
        return vc.sum(vc.tanh(batch @ weight + 1), axis=0)

    def timed(call: Callable[[int], vc.Tensor]) -> tuple[list[float], list[Any]]:
        """In runs of 50 calls, each ending when the device does."""
        seconds, results = each_timed(
            lambda i: [*map(call, range(i - 49, i + 1))][-1].numpy(), ends
        )
        return [x / 50 for x in seconds], results

    (ours, results), (theirs, _) = timed(lambda i: table[i] + 1), timed(lambda i: table[5] + 1)
    error = worst_error(results, (data[i] + 1 for i in ends), 0)
    row("Eager `X[i] + 1`, beside `X[5] + 1`", ours, theirs, error)
    compiled = vc.compile(step)
    ours, results = timed(lambda i: compiled(table[i : i + 32]))
    theirs, expected = timed(lambda i: step(table[i : i + 32]))
    error = worst_error(results, expected, TOLERANCES["float32"])
    row("Compiled `step(X[i:i + 32])`, beside eager", ours, theirs, error)
    for count, length in enumerate(np.random.default_rng(0).permutation(10_000).tolist(), 1):
        vc.nn.softmax(compiled(table[: length + 1]) * table[: length + 1])
        if count % 2500 == 0:
            vc.default_device().synchronize()
            print(f"After {count:,} shapes: {memory()}")


WORK = {work.__name__: work for work in (rows, sentences, images, llama)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", nargs="*", help=f"of {', '.join(WORK)} (default: all)")
    parser.add_argument("--llama-bench", type=Path)
    options, device, peer = parser.parse_args(), vc.default_device(), best_peer()
    if device.info.kind == "software" or peer.is_numpy:
        parser.error("this needs a GPU, and PyTorch with CUDA")
    print(f"{device.info.name}, {device.runtime} runtime, beside {peer.name}\n")
    print("| ms | Median | Peer | Speed | Mean | Peer | Speed | Error |\n|---" + "|--:" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.work or WORK:
            WORK[name](Path(folder), options)


if __name__ == "__main__":
    main()
