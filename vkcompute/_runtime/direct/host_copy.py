"""Large copies in host memory. One core cannot keep up with the bus."""

import os
import threading
from queue import SimpleQueue

import numpy as np

from ..interface import Bytes

PARALLEL_COPY_BYTES = 2 << 20
_COPY_THREADS = min(4, os.cpu_count() or 1)


class HostCopier:
    """Unlike an executor, it survives Ctrl-C at any point and works while Python is exiting."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Bytes, Bytes, SimpleQueue[None]] | None] = SimpleQueue()
        self._helpers = [
            threading.Thread(target=self._serve, name="vkcompute-copy", daemon=True)
            for _ in range(_COPY_THREADS - 1)
        ]
        try:
            for helper in self._helpers:
                helper.start()
        except RuntimeError:  # no more threads are allowed
            self._helpers = [helper for helper in self._helpers if helper.is_alive()]

    def copy(self, target: Bytes, source: Bytes) -> None:
        if source.size < PARALLEL_COPY_BYTES:
            target[:] = source
            return
        share = source.size // (len(self._helpers) + 1)
        done: SimpleQueue[None] = SimpleQueue()
        for start in range(0, share * len(self._helpers), share):
            self._jobs.put((target[start : start + share], source[start : start + share], done))
        own = slice(share * len(self._helpers), None)
        target[own] = source[own]
        for _ in self._helpers:
            done.get()

    def _serve(self) -> None:
        while job := self._jobs.get():
            np.copyto(job[0], job[1])
            done, job = job[2], None  # an idle helper must not keep the caller's array alive
            done.put(None)

    def close(self) -> None:
        for _ in self._helpers:
            self._jobs.put(None)
        for helper in self._helpers:
            helper.join()
