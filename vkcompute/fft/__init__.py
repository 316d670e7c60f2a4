"""Discrete Fourier transforms of any length, with the interface of `numpy.fft`."""

from ._frequencies import *
from ._transforms import *
