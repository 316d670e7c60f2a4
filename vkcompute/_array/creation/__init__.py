"""New tensors."""

from ._diagonals import *
from ._filled import *
from ._ranges import *
