"""The element-wise functions."""

from .arithmetic import *
from .bitwise import *
from .comparison import *
from .exponential import *
from .rounding import *
from .selection import *
from .signs import *
from .trigonometry import *
