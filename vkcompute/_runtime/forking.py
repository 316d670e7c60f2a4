"""A forked child shares the parent's connection to the GPU, so it must run no driver's code."""

import ctypes

from .api import vk


def keep_forever(value: object) -> None:
    """It is not destroyed even while Python exits."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


def skip_driver_cleanup() -> None:
    """Call it in the child. A driver cleans up when it is unloaded, and in its exit handlers."""
    keep_forever(vk.lib)
    # These two run before those handlers, last first: they flush C's streams, and end the process.
    libc = ctypes.CDLL(None)
    if hasattr(libc, "on_exit"):
        libc.on_exit(libc._exit, None)
        libc.__cxa_atexit(libc.fflush, None, None)
