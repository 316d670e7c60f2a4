"""The names that NumPy has beyond the array API standard, composed from the standard's."""

from .._array.einstein import *
from .aliases import *
from .bits import *
from .calculus import *
from .closeness import *
from .creation import *
from .files import *
from .float_parts import *
from .functional import *
from .grids import *
from .histograms import *
from .mathematics import *
from .nan_reductions import *
from .padding import *
from .placing import *
from .polynomials import *
from .positions import *
from .products import *
from .regression import *
from .sets import *
from .signals import *
from .stacking import *
from .statistics import *
from .views import *
