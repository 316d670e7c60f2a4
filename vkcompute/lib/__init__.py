"""What programs import from `numpy.lib`."""

from . import stride_tricks as stride_tricks
