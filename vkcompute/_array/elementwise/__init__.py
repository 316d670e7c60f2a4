"""The element-wise functions."""

from ._arithmetic import *
from ._bitwise import *
from ._comparison import *
from ._exponential import *
from ._rounding import *
from ._selection import *
from ._signs import *
from ._trigonometry import *
