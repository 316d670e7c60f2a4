"""Eigenvalues and eigenvectors of matrices that need not be Hermitian."""

from typing import NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from .. import _array as gpu
from .._array.conversion import is_recorded
from .._array.diagonals import diagonal
from .._base.dtypes import complex64, float32, int32, is_complex
from .._kernels.linalg.schur import Balance, Schur
from .._tensor.tensor import Tensor
from .._tracing import record
from .._tracing.calls import traced
from ._spectra import eigh, eigvalsh
from ._stacks import (
    Form,
    adjoint,
    as_stack,
    identities,
    largest,
    lengths,
    padded,
    shift_to_one,
    shifted,
    shifted_far,
)

# A covariance that rounding has left this unsymmetric still counts as Hermitian.
_MOST_ASYMMETRY = 4 * float(np.finfo(float32).eps)
_LEAST_GAIN = 16


class EigResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


def eig(a: Tensor) -> EigResult:
    """The eigenvalues of each matrix, in no promised order, and unit eigenvectors as columns.

    They are complex64, unless the call is eager and the matrices and all eigenvalues are real.
    """
    return EigResult(*_eigen("eig", gpu.asarray(a)))


def eigvals(a: Tensor) -> Tensor:
    """The eigenvalues of `eig`."""
    return _eigen("eigvals", gpu.asarray(a))[0]


def _eigen(name: str, a: Tensor) -> list[Tensor]:
    if is_recorded(a):
        return _general(name, a)
    is_finite, is_hermitian = _properties(name, a).tolist()
    if not is_finite:
        raise LinAlgError("Array must not contain infs or NaNs")
    if is_hermitian:  # far faster, and equal eigenvalues get orthogonal vectors
        results = eigh(a) if name == "eig" else [eigvalsh(a)]
        return [x.astype(a.dtype) if is_complex(a.dtype) else x for x in results]
    results = _general(name, a)
    is_real = not gpu.any(gpu.imag(results[0]) != 0)  # the read also raises a fault
    return _real_parts(name, results, a) if is_real and not is_complex(a.dtype) else results


@traced
def _real_parts(name: str, results: list[Tensor], like: Tensor) -> list[Tensor]:
    dtype = as_stack(name, like)[1].dtype
    return [record.cast(record.copy(gpu.real(x)), dtype) for x in results]


@traced
def _properties(name: str, a: Tensor) -> Tensor:
    """Whether all matrices are finite, and whether all are Hermitian."""
    stack, _ = as_stack(name, a, square=True)
    roots = gpu.sqrt(gpu.abs(diagonal(stack, 0, 1, 2)))
    allowed = _MOST_ASYMMETRY * roots[:, :, None] * roots[:, None]
    tests = gpu.isfinite(stack), gpu.abs(stack - adjoint(stack)) <= allowed
    return gpu.stack([gpu.all(test) for test in tests])


@traced
def _general(name: str, a: Tensor) -> list[Tensor]:
    stack, (batch, dtype) = as_stack(name, a, square=True)
    form, stack, size = Form(batch, complex64), record.cast(stack, complex64), stack.shape[1]
    if stack.size == 0:
        values, vectors = diagonal(stack, 0, 1, 2), stack
    else:
        stack, exponents = _balanced(stack)
        shift = shift_to_one(largest(stack, axis=(1, 2)))
        below = [identities(stack.shape, complex64)] * (2 if name == "eig" else 0)
        state = gpu.concat([shifted(stack, shift), *below], axis=1)
        state = record.primitive(Schur(), complex64, state.shape, state)
        values = vectors = shifted(diagonal(state, 0, 1, 2), -shift[:, 0])
        if below:
            vectors = _normalized(state[:, size : 2 * size] @ state[:, 2 * size :], exponents)
            if not is_complex(dtype):
                vectors = gpu.where(gpu.imag(values)[:, None] == 0, gpu.real(vectors), vectors)
    return [form.restore(x) for x in ((values, vectors) if name == "eig" else (values,))]


def _balanced(a: Tensor) -> tuple[Tensor, Tensor]:
    """`inv(D) @ a @ D`, and a column of D's exponents.

    D also scales the eigenvectors' errors. So it is the identity unless it shrinks the matrix much.
    """
    size = a.shape[1]
    state = padded(a, size + 1, size)
    state = record.primitive(Balance(), complex64, state.shape, state)
    balanced, exponents = state[:, :size], record.cast(gpu.real(state[:, size:].mT), int32)
    helps = _LEAST_GAIN * largest(balanced, axis=(1, 2)) < largest(a, axis=(1, 2))
    return gpu.where(helps, balanced, a), gpu.where(helps, exponents, 0)


def _normalized(columns: Tensor, exponents: Tensor) -> Tensor:
    """`columns * 2**exponents` at length 1, with their largest elements real and positive."""
    sizes = gpu.where(columns == 0, gpu.iinfo(int32).min, exponents - shift_to_one(abs(columns)))
    columns = shifted_far(columns, exponents - gpu.max(sizes, axis=1, keepdims=True))
    places = gpu.argmax(gpu.abs(columns), axis=1, keepdims=True)
    turns = gpu.conj(gpu.sign(gpu.take_along_axis(columns, places, axis=1)))
    return columns * (turns / lengths(columns, axis=1))
