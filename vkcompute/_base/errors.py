"""The library's exceptions, and the verdict that stands in for one."""

import enum
import inspect
import warnings
from dataclasses import dataclass

from numpy.linalg import LinAlgError


@dataclass(frozen=True)
class Status:
    """A verdict of `validate`. It is true, or else false with the broken rule as its `reason`."""

    reason: str = ""

    def __bool__(self) -> bool:
        return not self.reason


class ValidationError(ValueError):
    """The arguments break one of an operator's documented rules."""


class DeviceError(RuntimeError):
    """There is no usable device, or the device cannot do what was asked."""


class DeviceLostError(DeviceError):
    """The driver lost the device. Its tensors are gone; open a new `Device`."""


class OutOfMemoryError(MemoryError):
    """The device has no room for an allocation. The device and its tensors stay usable."""


class Fault(enum.IntEnum):
    """What a shader can find wrong with its data. The next read raises it."""

    INDEX = 1
    SINGULAR = 2
    INDEFINITE = 3
    NOT_CONVERGED = 4

    def error(self) -> Exception:
        if self is Fault.INDEX:
            return IndexError(
                "an index on the device was out of range, in work since the last read"
            )
        messages = {
            Fault.SINGULAR: "Singular matrix",
            Fault.INDEFINITE: "Matrix is not positive definite",
            Fault.NOT_CONVERGED: "SVD or eigenvalues did not converge: is an element not finite?",
        }
        return LinAlgError(messages[self])


def complex_refusal(name: str) -> TypeError:
    return TypeError(f"{name} takes real numbers: got complex64; use real, imag or abs first")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """A warning that points at the line which called the library."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("vkcompute."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
