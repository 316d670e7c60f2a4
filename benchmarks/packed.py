"""Products with packed weights, beside our own float16 ones."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

import vkcompute as vc
from vkcompute import nn
from vkcompute._bench.harness import Case, Result, random, relative_error, seconds_per_call
from vkcompute._bench.peers import Peer

SHAPES = ((8192, 8192), (14336, 4096), (4096, 14336))
COPIES = 4  # they take turns, so that no weight stays in a cache
CHECKED_OUTPUTS = 256
TOLERANCE = 1e-3


def groups(peer: Peer) -> Iterator[tuple[str, Iterable[Case | Result]]]:
    for rows, bits in itertools.product((1, 512), (4, 8)):
        title = (
            f"Weights of {bits} bits, {rows} {'row' if rows == 1 else 'rows'}, beside our float16"
        )
        yield title, (product(rows, shape, bits) for shape in SHAPES)


def product(rows: int, shape: tuple[int, int], bits: int) -> Result:
    x = vc.asarray(random((rows, shape[1]), np.float16, seed=1))
    weight = vc.asarray(random(shape, np.float16))
    plain = [weight * (number + 1) / 64 for number in range(COPIES)]
    packed = [nn.quantize_weight(weight, bits) for weight in plain]
    name = f"{shape[0]} outputs of {shape[1]} inputs"
    if not (error := error_of(x, packed[0])) <= TOLERANCE:
        raise ArithmeticError(f"{name}: the result is off by {error:.2g} of its norm")
    return Result(name, seconds(x, packed), seconds(x, plain), error)


def error_of(x: vc.Tensor, weight: nn.PackedWeight) -> float:
    """Of some outputs from the first to the last, whose weights NumPy decodes."""
    outputs = np.linspace(0, weight.shape[0] - 1, CHECKED_OUTPUTS).astype(int)
    words, scales = weight.words.numpy()[outputs], weight.scales.numpy()[outputs]
    codes = words[..., None] >> np.arange(0, 32, weight.bits) & 2**weight.bits - 1
    values = (codes.reshape(*scales.shape, -1) - 2 ** (weight.bits - 1)) * scales[..., None]
    expected = x.numpy() @ values.reshape(CHECKED_OUTPUTS, -1).T
    return relative_error(nn.linear(x, weight).numpy()[:, outputs], expected)


def seconds(x: vc.Tensor, weights: Sequence[vc.Tensor | nn.PackedWeight]) -> float:
    turns = itertools.cycle(weights)
    return seconds_per_call(lambda: nn.linear(x, next(turns)), x.device.synchronize)
