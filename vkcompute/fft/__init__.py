"""Discrete Fourier transforms of any length, with the interface of `numpy.fft`."""

from functools import partial as _partial

from .._base.missing import refuse as _refuse
from ._frequencies import *
from ._transforms import *

__getattr__ = _partial(_refuse, __name__)
