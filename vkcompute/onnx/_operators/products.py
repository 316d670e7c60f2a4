"""Matrix products."""

import math
import string
from collections import Counter

import vkcompute as vc
from vkcompute import nn

from .._graph import Value
from .registry import Call, operator


@operator("MatMul", halved_dtype=vc.float16)
def matmul(op: Call, a: Value, b: Value) -> Value:
    return vc.matmul(a, b)


@operator("Gemm", halved_dtype=vc.float16)
def gemm(op: Call, a: Value, b: Value, c: Value = None) -> Value:
    a, b = a.mT if op["transA"] and a.ndim > 1 else a, b.T if op["transB"] else b
    alpha, beta = op["alpha"], op["beta"]
    if alpha == beta == 1 and a.dtype.kind == "f" and (c is None or c.shape == b.shape[1:]):
        return nn.linear(a, b.T, c)
    result = _scaled(vc.matmul(op.widened(a), op.widened(b)), alpha)
    if c is not None and beta != 0:
        result = result + _scaled(op.widened(c), beta)
    return op.cast(result, a.dtype)


def _scaled(x: Value, factor: float) -> Value:
    """Integers stay exact if the factor is whole."""
    return (
        x
        if factor == 1
        else x * (int(factor) if factor.is_integer() and x.dtype.kind != "f" else factor)
    )


@operator("Einsum", halved_dtype=vc.float16)
def einsum(op: Call, *operands: Value) -> Value:
    """Contracts the operands from left to right, each pair by one batched product."""
    terms, wanted = _parse(op["equation"], [x.ndim for x in operands])
    result, labels = _without_repeats(operands[0], terms[0])
    for position in range(1, len(operands)):
        needed = wanted + "".join(terms[position + 1 :])
        other = _without_repeats(operands[position], terms[position])
        result, labels = _contract(result, labels, *other, needed)
    result, labels = _summed_to(result, labels, wanted)
    return _arranged(result, labels, wanted)


def _parse(equation: str, ranks: list[int]) -> tuple[list[str], str]:
    """The labels of each operand and of the result, with digits for the axes of an ellipsis."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms, most = [], 0
    for term, rank in zip(left.split(","), ranks, strict=True):
        count = rank - len(term.replace("...", ""))
        if count < 0 or (count and "..." not in term):
            raise ValueError(f"{term!r} does not describe {rank} axes")
        terms.append(term.replace("...", string.digits[:count][::-1]))
        most = max(most, count)
    if not arrow:
        counts = Counter(filter(str.isalpha, left))
        right = "..." + "".join(sorted(label for label in counts if counts[label] == 1))
    return terms, right.replace("...", string.digits[:most][::-1])


def _without_repeats(x: Value, labels: str) -> tuple[Value, str]:
    """The diagonal, wherever a label repeats."""
    unique = "".join(dict.fromkeys(labels))
    if unique == labels:
        return x, labels
    sizes = dict(zip(labels, x.shape, strict=True))
    grids = vc.meshgrid(*(vc.arange(sizes[label]) for label in unique), indexing="ij")
    return x[tuple(grids[unique.index(label)] for label in labels)], unique


def _summed_to(x: Value, labels: str, needed: str) -> tuple[Value, str]:
    axes = tuple(axis for axis, label in enumerate(labels) if label not in needed)
    kept = "".join(label for label in labels if label in needed)
    return vc.sum(x, axis=axes, dtype=x.dtype) if axes else x, kept


def _arranged(x: Value, labels: str, order: str) -> Value:
    return vc.permute_dims(x, [labels.index(label) for label in order])


def _contract(a: Value, a_labels: str, b: Value, b_labels: str, needed: str) -> tuple[Value, str]:
    a, a_labels = _summed_to(a, a_labels, needed + b_labels)
    b, b_labels = _summed_to(b, b_labels, needed + a_labels)
    batch = "".join(x for x in a_labels if x in b_labels and x in needed)
    inner = "".join(x for x in a_labels if x in b_labels and x not in needed)
    rows = "".join(x for x in a_labels if x not in b_labels)
    columns = "".join(x for x in b_labels if x not in a_labels)
    sizes = dict(zip(a_labels, a.shape, strict=True))
    sizes |= {x: n for x, n in zip(b_labels, b.shape, strict=True) if sizes.get(x, 1) == 1}

    def as_matrices(x: Value, labels: str, *groups: str) -> Value:
        order = "".join(groups)
        x = vc.broadcast_to(_arranged(x, labels, order), tuple(sizes[label] for label in order))
        return vc.reshape(x, tuple(math.prod(sizes[label] for label in group) for group in groups))

    product = as_matrices(a, a_labels, batch, rows, inner) @ as_matrices(
        b, b_labels, batch, inner, columns
    )
    labels = batch + rows + columns
    return vc.reshape(product, tuple(sizes[label] for label in labels)), labels
