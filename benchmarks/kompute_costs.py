"""What work asks of Kompute: `python -m benchmarks.kompute_costs [WORK...]`.

The counts are the same on any device with the same plans, so a software one will do. Python's time
is the calling thread's, less what it spends in `kp`'s submissions and in making `kp`'s objects.
"""

import argparse
import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import numpy as np

import vkcompute as vc
from vkcompute import nn

Step = Callable[[int], object]
COLUMNS = ("submissions", "sequences", "algorithms", "allocations", "bytes copied")


@contextmanager
def counting() -> Iterator[Counter[str]]:
    """Counts the `COLUMNS`, and the thread's `nanoseconds` in the calls that they count."""
    import kp

    counts: Counter[str] = Counter()

    def counted(owner: Any, name: str, column: str, amount: Callable[..., int]) -> Any:
        real = getattr(owner, name)

        def call(*arguments: Any) -> Any:
            counts[column] += amount(*arguments)
            counts["nanoseconds"] -= time.thread_time_ns()
            result = real(*arguments)
            counts["nanoseconds"] += time.thread_time_ns()
            return result

        return mock.patch.object(owner, name, call)

    # A copy is counted whenever the sequence that holds it runs.
    sizes: dict[int, int] = {}
    make, record = kp.Manager.sequence, kp.Sequence.record

    def sized(name: str) -> Any:
        real = getattr(kp, name)
        return mock.patch.object(kp, name, lambda of: (real(of), 4 * sum(map(len, of))))

    def make_sequence(manager: Any) -> Any:
        sequence = make(manager)
        sizes[id(sequence)] = 0
        return sequence

    def record_sized(sequence: Any, operation: Any) -> Any:
        operation, size = operation if isinstance(operation, tuple) else (operation, 0)
        sizes[id(sequence)] += size
        return record(sequence, operation)

    def submitted(sequence: Any) -> int:
        counts["bytes copied"] += sizes.get(id(sequence), 0)
        return 1

    def allocations(manager: Any, data: Any, kind: Any) -> int:
        return 2 if kind == kp.TensorTypes.device else 1

    with (
        sized("OpTensorSyncDevice"),
        sized("OpTensorSyncLocal"),
        mock.patch.object(kp.Sequence, "record", record_sized),
        mock.patch.object(kp.Manager, "sequence", make_sequence),
        counted(kp.Sequence, "eval", "submissions", submitted),
        counted(kp.Manager, "sequence", "sequences", lambda *_: 1),
        counted(kp.Manager, "algorithm", "algorithms", lambda *_: 1),
        counted(kp.Manager, "tensor_t", "allocations", allocations),
    ):
        yield counts


def normal(*shape: int) -> vc.Tensor:
    values = np.random.default_rng(0).standard_normal(shape, np.float32)
    return vc.asarray(values / np.float32(np.sqrt(np.prod(shape[1:]))))


def minilm() -> Step:
    """128 tokens, with transfers."""
    from huggingface_hub import hf_hub_download

    from vkcompute.onnx import InferenceSession

    session = InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    tokens = np.random.default_rng(0).integers(1000, 30000, (1, 128))
    feeds = {"input_ids": tokens, "attention_mask": tokens * 0 + 1, "token_type_ids": tokens * 0}
    return lambda number: session.run(None, feeds)


def resnet() -> Step:
    """ResNet-18's layers on one image, with transfers."""
    stem, head = normal(64, 3, 7, 7), normal(1000, 512)
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    blocks = [
        (
            normal(out, given, 3, 3),
            normal(out, out, 3, 3),
            out != given and normal(out, given, 1, 1),
        )
        for given, out in itertools.pairwise(widths)
    ]

    @vc.compile
    def classify(x: vc.Tensor) -> vc.Tensor:
        x = nn.max_pool2d(nn.relu(nn.conv2d(x, stem, stride=2, padding=3)), 3, 2, 1)
        for first, second, shortcut in blocks:
            y = nn.relu(nn.conv2d(x, first, stride=1 if shortcut is False else 2, padding=1))
            x = x if shortcut is False else nn.conv2d(x, shortcut, stride=2)
            x = nn.relu(nn.conv2d(y, second, padding=1) + x)
        return nn.linear(vc.mean(x, axis=(2, 3)), head)

    image = np.ones((1, 3, 224, 224), np.float32)
    return lambda number: classify(vc.asarray(image)).numpy()


def small_calls() -> Step:
    """`x + y` of 256 elements."""
    x, y = normal(256), normal(256)
    return lambda number: x + y


def chain() -> Step:
    """Three dependent eager calls, each turn on the last one's result."""
    state = [normal(256)]
    return lambda number: state.append(vc.tanh(state.pop() * 0.5 + 1))


def new_shapes() -> Step:
    """A small call on a length that has not come before, and a read of its result."""
    x = normal(15_000)
    return lambda number: (x[: 1 + number * 7919 % 15_000] + 1).numpy()


def changing_sizes() -> Step:
    """An upload and four calls on tensors under 60 KB, of other sizes at each step."""
    weight, rng = normal(16, 16), np.random.default_rng(0)

    def step(number: int) -> None:
        x = vc.asarray(np.ones((rng.integers(1, 940), 16), np.float32))
        total = vc.sum(nn.softmax(x @ weight + x), axis=0)
        if number % 10 == 0:
            np.testing.assert_allclose(total.numpy().sum(), len(x), rtol=1e-4)

    return step


# Each with the steps of its first and of its later part.
WORK: dict[Callable[[], Step], tuple[int, int]] = {
    minilm: (3, 3),
    resnet: (3, 2),
    small_calls: (320, 960),
    chain: (320, 960),
    new_shapes: (100, 500),
    changing_sizes: (1000, 5000),
}


def main() -> None:
    names = [work.__name__ for work in WORK]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", nargs="*", help=f"of {', '.join(names)} (default: all)")
    chosen = parser.parse_args().work or names
    if unknown := set(chosen) - set(names):
        parser.error(f"unknown work: {', '.join(sorted(unknown))}")
    print(f"| Work | Steps | {' | '.join(COLUMNS)} | Python, us a step |\n|---{'|--:' * 7}|")
    for work, (first, later) in WORK.items():
        if work.__name__ not in chosen:
            continue
        with vc.Device(runtime="kompute") as device, counting() as counts:
            step = work()
            for part, numbers in (("first", range(first)), ("next", range(first, first + later))):
                device.synchronize()
                counts.clear()
                start = time.thread_time_ns()
                for number in numbers:
                    step(number)
                device.synchronize()
                spent = (time.thread_time_ns() - start - counts["nanoseconds"]) / len(numbers) / 1e3
                cells = " | ".join(f"{counts[column]:,}" for column in COLUMNS)
                print(f"| {work.__name__} | {part} {len(numbers):,} | {cells} | {spent:,.0f} |")
        device.close()


if __name__ == "__main__":
    main()
