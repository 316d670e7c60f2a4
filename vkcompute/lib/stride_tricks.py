"""What programs import from `numpy.lib.stride_tricks`."""

from .._numpy.views import as_strided, sliding_window_view

__all__ = ["as_strided", "sliding_window_view"]
