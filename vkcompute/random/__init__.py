"""Random numbers that are made on the device, with the interface of NumPy's `default_rng`."""

from ._generator import Generator, default_rng

__all__ = ["Generator", "default_rng"]
