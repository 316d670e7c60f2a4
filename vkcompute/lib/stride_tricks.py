"""What programs import from `numpy.lib.stride_tricks`."""

from .._numpy.views import sliding_window_view

__all__ = ["sliding_window_view"]
