"""Linear algebra on the device, with the interface of `numpy.linalg`. Leading axes are batches."""

from functools import partial as _partial

from numpy.linalg import LinAlgError

from .._array.linear_algebra import matmul, tensordot, vecdot
from .._array.manipulation import matrix_transpose
from .._base.missing import refuse as _refuse
from ._elimination import cholesky, det, inv, slogdet, solve, tensorinv, tensorsolve
from ._householder import qr
from ._least_squares import lstsq, matrix_rank, pinv
from ._norms import cond, matrix_norm, norm, vector_norm
from ._products import cross, diagonal, matrix_power, multi_dot, outer, trace
from ._schur import eig, eigvals
from ._spectra import eigh, eigvalsh, svd, svdvals

__all__ = [
    "LinAlgError",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "tensorinv",
    "tensorsolve",
    "trace",
    "vecdot",
    "vector_norm",
]

__getattr__ = _partial(_refuse, __name__)
