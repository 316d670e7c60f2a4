"""onnxruntime's exceptions. Each is also the built-in or vkcompute exception of its kind."""

import builtins
from typing import NoReturn

from .._base import errors
from .._base.errors import DeviceError, ValidationError


class Fail(Exception):
    """A session could not load or run. It is the base of onnxruntime's other exceptions."""


class NoSuchFile(Fail, FileNotFoundError):
    """The model or its external data is missing."""


class InvalidProtobuf(Fail, ValidationError):
    """The file is truncated, or is not a model."""


class InvalidGraph(Fail, ValidationError):
    """The model is malformed."""


class NotImplemented(Fail, NotImplementedError):
    """vkcompute lacks an operator, attribute, type or option."""


class RuntimeException(Fail):
    """A run failed."""


class InvalidArgument(RuntimeException, ValidationError):
    """The model cannot run on these feeds, or has no such output."""


class EPFail(RuntimeException, DeviceError):
    """There is no usable device, or the device cannot do what was asked."""


# onnxruntime has no names for these two, so a traceback keeps the familiar ones.
class IndexError(InvalidArgument, builtins.IndexError):
    pass


class OutOfMemoryError(RuntimeException, errors.OutOfMemoryError):
    pass


_Counterparts = dict[type[Exception], type[Fail]]
_ALWAYS: _Counterparts = {
    NotImplementedError: NotImplemented,
    DeviceError: EPFail,
    errors.OutOfMemoryError: OutOfMemoryError,
}
AT_LOAD: _Counterparts = {**_ALWAYS, ValidationError: InvalidGraph, FileNotFoundError: NoSuchFile}
IN_A_RUN: _Counterparts = {
    **_ALWAYS,
    ValidationError: InvalidArgument,
    builtins.IndexError: IndexError,
}


def reraise(error: Exception, counterparts: _Counterparts) -> NoReturn:
    """Only exact types are replaced, so that no `except` of a subclass stops matching."""
    if (kind := counterparts.get(type(error))) is None:
        raise error
    arguments = error.__reduce__()[1]  # unlike `args`, these have an OSError's file name
    raise kind(*arguments).with_traceback(error.__traceback__) from error.__cause__
