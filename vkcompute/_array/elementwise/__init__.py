"""The element-wise functions."""

from .arithmetic import *
