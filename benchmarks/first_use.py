"""How long the first call of a fused chain of 32 steps takes, compiling included.

Software drivers are the slowest to compile, so run this on each of them, with Mesa's cache off:
`MESA_SHADER_CACHE_DISABLE=true ci/with-driver direct python -m benchmarks.first_use`.
"""

import os
import time
from typing import Any

import numpy as np

import vkcompute as vc


def chain(xp: Any, x: Any, y: Any) -> Any:
    for _ in range(8):
        x = xp.tanh(xp.exp(x * y) - y)
    return x


def main() -> None:
    os.environ["VKCOMPUTE_CACHE_DIR"] = ""
    arrays = np.random.default_rng(0).uniform(-1, 1, (2, 4096)).astype(np.float32)
    x, y = map(vc.asarray, arrays)
    start = time.perf_counter()
    result = vc.compile(lambda x, y: chain(vc, x, y))(x, y).numpy()
    seconds = time.perf_counter() - start
    np.testing.assert_allclose(result, chain(np, *arrays.astype(np.float64)), atol=1e-5)
    print(f"{x.device.info.name}: {seconds:.2f} s")


main()
