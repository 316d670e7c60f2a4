"""Search a folder of text files by meaning, with MiniLM on any Vulkan GPU.

    pip install 'vkcompute[onnx,examples]'
    python examples/semantic_search.py docs "how do I make a model faster?"

The model (90 MB) is downloaded from the Hugging Face hub the first time.
"""

import argparse
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from tqdm import tqdm

from vkcompute.onnx import InferenceSession

MODEL = "Xenova/all-MiniLM-L6-v2"
SUFFIXES = (".md", ".rst", ".txt")
PASSAGE_WORDS = 120
MOST_TOKENS = 256
BATCH_SIZE = 32


class Passage(NamedTuple):
    path: Path
    line: int
    text: str


def passages_in(folder: Path) -> Iterator[Passage]:
    """The paragraphs of each text file, with long ones cut up."""
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() not in SUFFIXES or not path.is_file():
            continue
        line = 1
        for paragraph in re.split(r"(\n\s*\n)", path.read_text("utf-8-sig", errors="replace")):
            words = paragraph.split()
            for start in range(0, len(words), PASSAGE_WORDS):
                yield Passage(path, line, " ".join(words[start : start + PASSAGE_WORDS]))
            line += paragraph.count("\n")


class Embedder:
    def __init__(self, precision: str) -> None:
        self.session = InferenceSession(
            hf_hub_download(MODEL, "onnx/model.onnx"), precision=precision
        )
        self.tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
        self.tokenizer.enable_truncation(MOST_TOKENS)
        # Each input shape is compiled once, so keep the shapes few.
        self.tokenizer.enable_padding(pad_to_multiple_of=32)

    def __call__(self, texts: list[str]) -> np.ndarray:
        """A unit vector for each text: the mean of its tokens' vectors."""
        encodings = self.tokenizer.encode_batch(texts)
        ids = np.array([encoding.ids for encoding in encodings], np.int64)
        mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
        feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        (tokens,) = self.session.run(None, feeds)
        sums = (tokens * mask[..., None]).sum(axis=1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("queries", nargs="+", metavar="query")
    parser.add_argument("--top", type=int, default=3, help="results for each query")
    parser.add_argument("--precision", choices=["float32", "float16"], default="float32")
    arguments = parser.parse_args()

    # Passages of like length share a batch, so that little of it is padding.
    passages = sorted(passages_in(arguments.folder), key=lambda passage: len(passage.text))
    if not passages:
        sys.exit(f"found no text in {', '.join(SUFFIXES)} files under {arguments.folder}")
    embed = Embedder(arguments.precision)
    batches = []
    with tqdm(total=len(passages), desc="Indexing", unit=" passages") as progress:
        for start in range(0, len(passages), BATCH_SIZE):
            batches.append(
                embed([passage.text for passage in passages[start : start + BATCH_SIZE]])
            )
            progress.update(len(batches[-1]))

    similarities = embed(arguments.queries) @ np.concatenate(batches).T
    for query, scores in zip(arguments.queries, similarities, strict=True):
        print(f"\n{query}")
        for index in np.argsort(-scores)[: arguments.top]:
            path, line, text = passages[index]
            excerpt = "".join(filter(str.isprintable, textwrap.shorten(text, 90)))
            print(f"  {scores[index]:.2f}  {path}:{line}\n        {excerpt}")


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")  # on Windows a pipe is not in UTF-8
    main()
