"""NumPy-style functions: the Python array API namespace."""

from . import assignment as assignment
from . import download as download
from . import picks as picks
from . import printing as printing
from .complex_numbers import *
from .conversion import *
from .creation import *
from .dtype_functions import *
from .elementwise import *
from .indexing import *
from .inspection import *
from .joining import *
from .linear_algebra import *
from .manipulation import *
from .reductions import *
from .scans import *
from .searching import *
from .sets import *
from .sorting import *
