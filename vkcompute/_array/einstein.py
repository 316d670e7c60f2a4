"""Einstein's notation, as a chain of matrix products."""

import itertools
import math
import operator
import re
import string
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.typing import DTypeLike

from .._base.dtypes import bool_
from .._base.layout import MAX_RANK
from .._tensor.tensor import Tensor
from .._tracing.calls import traced
from . import reductions
from .diagonals import diagonal
from .linear_algebra import inner_products, matmul
from .manipulation import permute_dims, reshape, squeeze
from .outputs import stored
from .promotion import as_tensor, promote, warn_if_quantized

__all__ = ["einsum"]

_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")
_LETTERS = string.ascii_uppercase + string.ascii_lowercase  # as NumPy numbers them
_ELLIPSIS_LABELS = "".join(map(chr, range(MAX_RANK)))  # all before "A"


class _Term(NamedTuple):
    tensor: Tensor
    labels: str
    """One for each axis. Those of an ellipsis are no letters, and are counted from the right."""

    def arranged(self, labels: str) -> Tensor:
        """With its axes in that order, and one of size 1 for each label that it lacks."""
        own = [self.labels.index(label) for label in labels if label in self.labels]
        key = tuple(slice(None) if label in self.labels else None for label in labels)
        return permute_dims(self.tensor, own)[key]

    def summed_to(self, needed: str) -> "_Term":
        x, axes = self.tensor, tuple(i for i, n in enumerate(self.labels) if n not in needed)
        if axes:
            x = reductions.any(x, axes) if x.dtype == bool_ else reductions.sum(x, axes, x.dtype)
        return _Term(x, _among(self.labels, needed))

    def without_repeats(self) -> "_Term":
        x, labels = self
        for label in (label for label, n in Counter(labels).items() for _ in range(n - 1)):
            first = labels.index(label)
            second = labels.index(label, first + 1)
            if x.shape[first] != x.shape[second]:
                raise ValueError(f"einsum: the axes {label!r} of shape {x.shape} differ in size")
            x, labels = diagonal(x, 0, first, second), labels.replace(label, "", 2) + label
        return _Term(x, labels)


def einsum(
    *operands: Any,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    optimize: Any = False,
) -> Tensor:
    """Sums of products, as in `einsum("ij,jk->ik", a, b)` or `einsum(a, [0, 1], b, [1, 2])`.

    Pairs of operands are multiplied, the one with the smallest result first, whatever `optimize`
    says. A result that needs no arithmetic is a view.
    """
    if not operands:
        raise ValueError("einsum needs subscripts and at least one operand")
    if not isinstance(operands[0], str):
        count = len(operands) // 2 * 2
        inputs = ",".join(map(_spelled, operands[1:count:2]))
        output = "".join(f"->{_spelled(labels)}" for labels in operands[count:])
        operands = (inputs + output, *operands[:count:2])
    return stored("einsum", _einsum(dtype, *operands), out)


def _spelled(numbers: Sequence[Any]) -> str:
    if any(n is not ... and not 0 <= operator.index(n) < len(_LETTERS) for n in numbers):
        raise ValueError(f"einsum: subscripts must be from 0 to {len(_LETTERS) - 1}: got {numbers}")
    return "".join("..." if n is ... else _LETTERS[n] for n in numbers)


@traced
def _einsum(dtype: DTypeLike | None, equation: str, *operands: Any) -> Tensor:
    warn_if_quantized("einsum", *operands)
    given = [as_tensor(x, dtype) for x in promote(*operands)] if operands else []
    labels, wanted = _parsed(equation, [x.ndim for x in given])
    terms = [_Term(*pair).without_repeats() for pair in zip(given, labels, strict=True)]
    sizes = _sizes(terms)
    terms = [_without_broadcast_axes(term, sizes) for term in terms]

    def needed_after(pair: tuple[int, int]) -> str:
        return wanted + "".join(term.labels for i, term in enumerate(terms) if i not in pair)

    def cost(pair: tuple[int, int]) -> tuple[int, int]:
        both = "".join(dict.fromkeys(terms[pair[0]].labels + terms[pair[1]].labels))
        kept = _among(both, needed_after(pair))
        return math.prod(sizes[label] for label in kept), math.prod(sizes[label] for label in both)

    while len(terms) > 1:
        first, second = pair = min(itertools.combinations(range(len(terms)), 2), key=cost)
        terms[first] = _contracted(terms[first], terms[second], needed_after(pair), sizes)
        del terms[second]
    return terms[0].summed_to(wanted).arranged(wanted)


def _parsed(equation: str, ranks: list[int]) -> tuple[list[str], str]:
    """The labels of each operand, and of the result."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    written = left.split(",")
    if not all(map(_TERM.fullmatch, (*written, right))):
        raise ValueError(f"einsum: a term takes letters and at most one ellipsis: got {equation!r}")
    if len(written) != len(ranks):
        raise ValueError(f"einsum: {equation!r} names {len(written)} operands: got {len(ranks)}")
    labels, most = [], 0
    for term, rank in zip(written, ranks, strict=True):
        count = rank - len(term.replace("...", ""))
        if count < 0 or (count and "..." not in term):
            raise ValueError(f"einsum: {term!r} does not describe {rank} axes")
        labels.append(term.replace("...", _ELLIPSIS_LABELS[:count][::-1]))
        most = max(most, count)
    counts = Counter(filter(str.isalpha, left))
    if not arrow:
        right = "..." + "".join(sorted(label for label in counts if counts[label] == 1))
    if any(n > 1 or label not in counts for label, n in Counter(right.replace(".", "")).items()):
        raise ValueError(f"einsum: the result of {equation!r} repeats a label, or has a new one")
    return labels, right.replace("...", _ELLIPSIS_LABELS[:most][::-1])


def _sizes(terms: list[_Term]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for x, labels in terms:
        for label, size in zip(labels, x.shape, strict=True):
            known = sizes.setdefault(label, size)
            if known != size and known == 1:
                sizes[label] = size
            elif known != size and size != 1:
                name = repr(label) if label.isalpha() else "an axis of the ellipsis"
                raise ValueError(f"einsum: {name} has the sizes {known} and {size}")
    return sizes


def _without_broadcast_axes(term: _Term, sizes: dict[str, int]) -> _Term:
    x, labels = term
    axes = tuple(i for i, label in enumerate(labels) if x.shape[i] != sizes[label])
    return _Term(squeeze(x, axes), "".join(n for i, n in enumerate(labels) if i not in axes))


def _among(labels: str, others: str) -> str:
    return "".join(label for label in labels if label in others)


def _contracted(a: _Term, b: _Term, needed: str, sizes: dict[str, int]) -> _Term:
    a, b = a.summed_to(needed + b.labels), b.summed_to(needed + a.labels)
    shared = _among(a.labels, b.labels)
    batch, inner = _among(shared, needed), "".join(n for n in shared if n not in needed)
    rows, columns = ("".join(n for n in term.labels if n not in shared) for term in (a, b))
    labels = batch + rows + columns
    if not inner:
        return _Term(a.arranged(labels) * b.arranged(labels), labels)

    def grouped(term: _Term, *groups: str) -> Tensor:
        groups = (*batch, *groups)
        shape = [math.prod(sizes[label] for label in group) for group in groups]
        return reshape(term.arranged("".join(groups)), shape)

    if rows or columns:
        product = matmul(grouped(a, rows, inner), grouped(b, inner, columns))
    else:
        product = inner_products(grouped(a, inner), grouped(b, inner))
    return _Term(reshape(product, [sizes[label] for label in labels]), labels)
