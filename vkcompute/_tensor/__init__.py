"""`Tensor`: a layout over a storage."""

from .tensor import Tensor as Tensor  # pickles name it here
