"""What we are timed against: PyTorch on CUDA, or NumPy where there is none."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Peer(NamedTuple):
    name: str
    library: Any
    upload: Callable[[NDArray[Any]], Any]
    download: Callable[[Any], NDArray[Any]]
    synchronize: Callable[[], None]

    @property
    def is_numpy(self) -> bool:
        return self.library is np


NUMPY = Peer(f"NumPy {np.__version__} on the CPU", np, np.copy, np.asarray, lambda: None)


def best_peer() -> Peer:
    if find_spec("torch") is None or not (torch := import_module("torch")).cuda.is_available():
        return NUMPY
    # Like for like: TF32 would round float32 operands to 10 bits.
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    return Peer(
        f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}",
        torch,
        lambda array: torch.from_numpy(array).cuda(),
        lambda tensor: tensor.cpu().numpy(),
        torch.cuda.synchronize,
    )
