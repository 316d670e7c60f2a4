"""Talk with SmolLM2, a small Llama, on any Vulkan GPU.

    pip install 'vkcompute[examples]'
    python examples/chat.py "Why is the sky blue?"

With no question, it reads one from each line of input. The model (270 MB) is downloaded from the
Hugging Face hub the first time.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import ml_dtypes  # noqa: F401  (teaches NumPy the bfloat16 that the weights are stored in)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import vkcompute as vc
from vkcompute import nn

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
READ_INTERVAL = 0.015  # seconds of steps at a time, as the device stands idle after each read


def on_device(weight, bits):
    weight = vc.asarray(weight, vc.float16)
    return nn.quantize_weight(weight, bits) if bits < 16 and weight.ndim == 2 else weight


class Llama:
    """A model and one text. All that a step reads and writes stays on the device."""

    def __init__(self, config, weights, capacity=2048, temperature=0.0, seed=None, bits=16):
        self.weights = {
            name.removeprefix("model.").removesuffix(".weight"): on_device(w, bits)
            for name, w in weights.items()
        }
        self.epsilon, self.temperature = config["rms_norm_eps"], temperature
        self.rng = vc.random.default_rng(seed)
        size = config["hidden_size"] // config["num_attention_heads"]
        frequencies = config["rope_theta"] ** -(np.arange(0, size, 2) / size)
        self.frequencies = vc.asarray(np.tile(frequencies, 2))
        shape = (config["num_key_value_heads"], capacity, size)
        self.caches = [
            (vc.zeros(shape, vc.float16), vc.zeros(shape, vc.float16))
            for _ in range(config["num_hidden_layers"])
        ]
        self.slots = vc.arange(capacity, dtype=vc.int32)
        self.text = vc.zeros(capacity + 1, vc.int32)
        self.position = vc.zeros(1, vc.int32)  # of the first token that is not in the caches

    def norm(self, x, name):
        return vc.astype(nn.rms_norm(x, x.shape[-1], self.weights[name], self.epsilon), vc.float16)

    def linear(self, x, name):
        return nn.linear(x, self.weights[name])

    def logits(self, tokens, new, slots, after=-1):
        """For the token after these, which go to `new` in the caches, and attend to `slots`."""
        positions, end = slots[new], slots.shape[0]
        angles = vc.astype(positions, vc.float32)[:, None] * self.frequencies
        cos, sin = vc.cos(angles), vc.sin(angles)
        visible = slots <= positions[:, None]

        def heads(x):
            return vc.moveaxis(vc.reshape(x, (x.shape[0], -1, cos.shape[-1])), 0, 1)

        def rotated(x):
            half = x.shape[-1] // 2
            turned = vc.concat([-x[..., half:], x[..., :half]], axis=-1)
            return vc.astype(x * cos + turned * sin, vc.float16)

        x = vc.astype(nn.embedding(tokens, self.weights["embed_tokens"]), vc.float32)
        for number, (keys, values) in enumerate(self.caches):
            layer = f"layers.{number}"
            h = self.norm(x, f"{layer}.input_layernorm")
            q, k, v = (heads(self.linear(h, f"{layer}.self_attn.{n}_proj")) for n in "qkv")
            keys[:, new] = rotated(k)
            values[:, new] = v
            seen = keys[:, :end], values[:, :end]
            h = nn.scaled_dot_product_attention(rotated(q), *seen, visible, enable_gqa=True)
            h = vc.reshape(vc.moveaxis(h, 0, 1), x.shape)
            x = x + self.linear(h, f"{layer}.self_attn.o_proj")
            h = self.norm(x, f"{layer}.post_attention_layernorm")
            gate, up = (self.linear(h, f"{layer}.mlp.{n}_proj") for n in ("gate", "up"))
            x = x + self.linear(nn.silu(gate) * up, f"{layer}.mlp.down_proj")
        head = "lm_head" if "lm_head" in self.weights else "embed_tokens"
        return self.linear(self.norm(x[after], "norm"), head)

    def choose(self, scores):
        """Draw the next token, and put it into the text."""
        if self.temperature:  # the largest score with Gumbel noise is a draw from the softmax
            scores = scores - self.temperature * vc.log(-vc.log(self.rng.random(scores.shape)))
        self.text[self.position] = vc.astype(vc.argmax(scores), vc.int32)

    @vc.compile
    def feed(self, prompt, slots):
        """Take in a prompt that goes into the last of these slots."""
        new = slice(slots.shape[0] - prompt.shape[0], slots.shape[0])
        self.position[...] = slots[-1] + 1
        self.choose(self.logits(prompt, new, slots))

    @vc.compile
    def step(self):
        """No shape or argument changes, so each call is one command for the device."""
        scores = self.logits(self.text[self.position], self.position, self.slots)
        self.position += 1
        self.choose(scores)

    def generate(self, prompt, count, start=0):
        """Up to `count` tokens that follow the text's first `start` and then the prompt."""
        done, steps = start + len(prompt), 1
        if done > len(self.slots):
            raise ValueError(f"the text has {done} tokens, but the caches hold {len(self.slots)}")
        end, began = min(done + count, len(self.text)), time.perf_counter()
        self.feed(np.int32(prompt), self.slots[:done])
        while steps:
            tokens = self.text[done : done + steps].numpy().tolist()
            rate, done = steps / (time.perf_counter() - began), done + steps
            yield from tokens
            steps, began = min(int(rate * READ_INTERVAL) + 1, end - done), time.perf_counter()
            for _ in range(steps):
                self.step()


def load(**options):
    config = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_bytes())
    model = Llama(config, load_file(hf_hub_download(MODEL, "model.safetensors")), **options)
    model.step()  # compiles it
    return model, Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))


def chat(model, tokenizer, questions, most_tokens):
    end_of_turn = tokenizer.token_to_id("<|im_end|>")
    length, unseen, opening = 0, [], f"<|im_start|>system\n{SYSTEM}"
    for question in questions:
        turn = (
            f"{opening}<|im_end|>\n<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
        )
        prompt, stream, times = unseen + tokenizer.encode(turn).ids, DecodeStream(), []
        for token in model.generate(prompt, most_tokens, length):
            times.append(time.perf_counter())
            unseen = [] if token == end_of_turn else [token]
            if token == end_of_turn:
                break
            print(stream.step(tokenizer, token) or "", end="", flush=True)
        length, opening = length + len(prompt) + len(times) - 1, ""
        rate = f", {(len(times) - 1) / (times[-1] - times[0]):.1f} a second" if times[1:] else ""
        print(f"\n[{len(times)} tokens{rate}]")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("question", nargs="?")
    parser.add_argument(
        "--temperature", type=float, default=0.2, help="0 takes the likeliest token"
    )
    parser.add_argument("--tokens", type=int, default=256, help="the most in one answer")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--bits", type=int, choices=(16, 8, 4), default=16, help="of each weight")
    arguments = parser.parse_args()
    if arguments.temperature < 0 or arguments.tokens < 1:
        parser.error("--temperature must be at least 0, and --tokens at least 1")
    model, tokenizer = load(
        temperature=arguments.temperature, seed=arguments.seed, bits=arguments.bits
    )
    print(f"{MODEL} on {vc.default_device().info.name}", file=sys.stderr)
    questions = (
        [arguments.question] if arguments.question else filter(None, map(str.strip, sys.stdin))
    )
    chat(model, tokenizer, questions, arguments.tokens)


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")  # on Windows a pipe is not in UTF-8
    try:
        main()
    except (vc.DeviceError, OSError, ValueError) as error:
        sys.exit(f"error: {error}")
