"""Neural-network functions, with the names and arguments of `torch.nn.functional`."""

from ._activations import *
from ._attention import *
from ._boxes import *
from ._convolution import *
from ._embedding import *
from ._folding import *
from ._linear import *
from ._neighbourhoods import *
from ._normalization import *
from ._packing import *
from ._padding import *
from ._pooling import *
from ._quantization import *
from ._recurrent import *
from ._regions import *
from ._resampling import *
from ._saturation import *
from ._scatter import *
from ._softmax import *
from ._topk import *
