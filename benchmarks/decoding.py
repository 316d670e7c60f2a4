"""The chat example beside llama.cpp's Vulkan back end: `python -m benchmarks.decoding LLAMA_BENCH`.

Both run Llamas of random weights, in float16 and in 4 bits (Q4_0). Ours is checked against
transformers first. It needs a GPU, the `gguf` package, and the path of a `llama-bench` that was
built with Vulkan.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import gguf
import numpy as np
import torch
from transformers import LlamaConfig, LlamaForCausalLM

import vkcompute as vc
from examples import chat
from vkcompute import nn
from vkcompute._bench.harness import CALLS_UNTIL_REPLAY, random, relative_error

Config = dict[str, Any]
Weights = dict[str, np.ndarray]

SIZES = (
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "vocab_size",
)
SHARED = {"rms_norm_eps": 1e-5, "rope_theta": 1e5, "tie_word_embeddings": True}
MODELS = {
    "135M": dict(zip(SIZES, (576, 1536, 30, 9, 3, 49152), strict=True)) | SHARED,
    "1B": dict(zip(SIZES, (2048, 8192, 16, 32, 8, 128256), strict=True)) | SHARED,
}
PROMPT, STEPS, LONG_TEXT, ROUNDS = 512, 128, 1536, 5
TOLERANCE = 1e-2


def random_weights(config: Config) -> Weights:
    with torch.device("meta"):
        shapes = {n: w.shape for n, w in LlamaForCausalLM(LlamaConfig(**config)).named_parameters()}
    pool = (random([1 << 22]) * config["hidden_size"] ** -0.5).astype(np.float16)
    weights = {
        n: np.resize(pool[2 * i + 1 :], shape) for i, (n, shape) in enumerate(shapes.items())
    }
    return {name: weight + 1 if "norm" in name else weight for name, weight in weights.items()}


def stored(model: chat.Llama, weights: Weights) -> Weights:
    """The model's weights by their full names. A packed one is Q4_0's blocks: a scale and 32 codes.

    llama.cpp takes a block's codes in another order, which does not change its speed.
    """

    def blocks(weight: nn.PackedWeight) -> np.ndarray:
        parts = (x.numpy().view(np.uint8) for x in (weight.scales, weight.words))
        return np.concat([x.reshape(*weight.scales.shape, -1) for x in parts], axis=-1)

    pairs = zip(weights.items(), model.weights.values(), strict=True)
    return {n: blocks(ours) if isinstance(ours, nn.PackedWeight) else w for (n, w), ours in pairs}


def values_of(weight: torch.Tensor) -> torch.Tensor:
    if weight.dtype != torch.uint8:
        return weight
    scales, pairs = weight[..., :2].contiguous().view(torch.float16), weight[..., 2:]
    codes = torch.stack([pairs & 15, pairs >> 4], dim=-1).flatten(2)
    return ((codes.float() - 8) * scales).flatten(1)


def error_of(model: chat.Llama, config: Config, weights: Weights) -> float:
    """Of the logits after a prompt and some steps. The timed functions fill the caches."""
    prompt = np.random.default_rng(0).integers(config["vocab_size"], size=PROMPT).tolist()
    text = prompt + list(model.generate(prompt, 2 * CALLS_UNTIL_REPLAY))
    logits = vc.compile(model.logits)(np.int32(text[-1:]), np.int32([len(text) - 1]), model.slots)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"), torch.no_grad():
        reference = LlamaForCausalLM(LlamaConfig(**config))
        for name, weight in reference.named_parameters():
            weight.copy_(values_of(torch.from_numpy(weights[name]).to(weight.device)))
        expected = reference(torch.tensor([text]), logits_to_keep=1).logits[0, 0]
    return relative_error(logits.numpy(), expected.cpu().numpy())


def median_seconds(timed: Callable[[], float]) -> float:
    warm = time.perf_counter() + 0.5
    while time.perf_counter() < warm:
        timed()
    return statistics.median(timed() for _ in range(ROUNDS))


def our_rate(model: chat.Llama, start: int, prompt: int, steps: int) -> float:
    """Tokens a second, of the steps if there are any, or else of the prompt."""

    def timed() -> float:
        times = [time.perf_counter()]
        times += [time.perf_counter() for _ in model.generate([1] * prompt, steps + 1, start)]
        return times[-1] - times[1 if steps else 0]

    return (steps or prompt) / median_seconds(timed)


def write_gguf(path: Path, config: Config, weights: Weights) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(2048)
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in weights.items():
        name = names.get_name(name, try_suffixes=[".weight"])
        if weight.dtype == np.uint8:
            rows = weight.reshape(len(weight), -1)
            writer.add_tensor(name, rows, raw_dtype=gguf.GGMLQuantizationType.Q4_0)
        else:
            writer.add_tensor(name, weight.astype(np.float32) if weight.ndim == 1 else weight)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def peer_rates(llama_bench: Path, config: Config, weights: Weights) -> dict[tuple[int, int], float]:
    """Tokens a second, by the length of the text before and the number of steps."""
    with tempfile.TemporaryDirectory() as folder:
        write_gguf(path := Path(folder) / "model.gguf", config, weights)
        options = f"-p {PROMPT} -n {STEPS} -d 0,{LONG_TEXT} -r {ROUNDS} -fa 1 -ngl 99 -o json"
        output = subprocess.check_output([llama_bench, "-m", path, *options.split()])
    results = json.loads(output)
    if not all("Vulkan" in result["backends"] and result["gpu_info"] for result in results):
        raise SystemExit(f"{llama_bench} did not run on a GPU through Vulkan")
    return {(r["n_depth"], r["n_gen"]): statistics.median(r["samples_ts"]) for r in results}


def compare(name: str, config: Config, weights: Weights, bits: int, llama_bench: Path) -> None:
    name, model = f"{name} at {bits} bits", chat.Llama(config, weights, bits=bits)
    weights = stored(model, weights)
    if not (error := error_of(model, config, weights)) <= TOLERANCE:
        raise ArithmeticError(f"{name}: the logits are off by {error:.2g} of their norm")
    peer = peer_rates(llama_bench, config, weights)

    def row(work: str, start: int, steps: int) -> None:
        ours, theirs = our_rate(model, start, PROMPT if not steps else 1, steps), peer[start, steps]
        print(
            f"| {name}, {work} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f} | {error:.0e} |"
        )

    row(f"{STEPS} steps", 0, STEPS)
    with mock.patch.object(chat, "READ_INTERVAL", 0):
        row("the same with a read after each", 0, STEPS)
    row(f"a prompt of {PROMPT}", 0, 0)
    next(model.generate([1] * LONG_TEXT, 1))
    row(f"{STEPS} steps after {LONG_TEXT:,} tokens", LONG_TEXT, STEPS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("llama_bench", type=Path)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--bits", nargs="+", type=int, choices=(16, 4), default=(16, 4))
    arguments = parser.parse_args()
    device = vc.default_device()
    if device.info.kind == "software":
        parser.error(f"{device.info.name} is no GPU")
    print(f"{device.info.name}, {device.runtime} runtime, in tokens a second\n")
    print("| | Ours | llama.cpp | Speed | Error |\n|---|--:|--:|--:|--:|")
    for name in arguments.models:
        weights = random_weights(MODELS[name])
        for bits in arguments.bits:
            compare(name, MODELS[name], weights, bits, arguments.llama_bench)


if __name__ == "__main__":
    main()
