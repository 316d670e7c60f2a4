"""What packing costs the chat example's model: `python -m benchmarks.perplexity [TEXT_FILE]`.

The default text is the section "Objects, values and types" of Python's language reference.
"""

import argparse
import math
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import vkcompute as vc
from examples import chat
from vkcompute import nn


def perplexity(model: chat.Llama, tokens: list[int]) -> float:
    every = slice(len(tokens) - 1)
    logits = vc.compile(model.logits)(np.int32(tokens[:-1]), every, model.slots[every], every)
    chances = nn.log_softmax(vc.astype(logits, vc.float32))
    return math.exp(-float(vc.mean(vc.take_along_axis(chances, np.int32(tokens[1:])[:, None]))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text", type=Path, nargs="?")
    parser.add_argument("--tokens", type=int, default=512, help="how many of the text's first")
    arguments = parser.parse_args()
    text = arguments.text.read_text("utf-8") if arguments.text else topics["objects"]
    tokenizer = Tokenizer.from_file(hf_hub_download(chat.MODEL, "tokenizer.json"))
    tokens = tokenizer.encode(" ".join(text.split())).ids[: arguments.tokens]
    print(f"{chat.MODEL} on {vc.default_device().info.name}, {len(tokens)} tokens")
    for bits in (16, 8, 4):
        model, _ = chat.load(capacity=len(tokens), bits=bits)
        megabytes = sum(weight.nbytes for weight in model.weights.values()) / 1e6
        print(f"{bits:2} bits: {megabytes:3.0f} MB, perplexity {perplexity(model, tokens):.2f}")


if __name__ == "__main__":
    main()
