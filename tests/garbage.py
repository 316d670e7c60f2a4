"""Filling every buffer that a runtime hands out, so that reading outside an operand shows.

A new buffer is mostly zeros and a recycled one holds plausible values. Both hide such a read.

Filling is an upload, which waits for all earlier work. So a test of barriers must opt out too.
"""

import random
from contextlib import contextmanager
from unittest import mock

import numpy as np

from vkcompute._runtime.direct.runtime import DirectRuntime
from vkcompute._runtime.kompute.runtime import KomputeRuntime

# No byte is zero, so every bool is true, and each word is far out of range as an int32 index.
_HOSTILE_WORDS = [
    0x7FFF7FFF,  # NaN in float32 and float16
    0xFFC1FFC1,  # the same, with the sign set
    0x7F7F7F7F,  # nearly the largest float32 and signed integer
    0xFEFEFEFE,  # a huge negative float32, and nearly the largest unsigned integer
    0x7BFF7BFF,  # the largest float16
    0xFBFFFBFF,  # the lowest float16
    0x80818081,  # nearly the lowest signed integer
]
_HOSTILE_BYTES = [0x7F, 0xFE, 0xFF]
_STARTS = 1 << 10
_WORDS = np.random.default_rng(0).choice(np.array(_HOSTILE_WORDS, np.uint32), 1 << 20)


def garbage(size, start=0):
    """`size` bytes. Very many are one byte repeated, so that they take no memory on the host."""
    mixed = _WORDS[start:].view(np.uint8)
    if size <= mixed.size:
        return mixed[:size]
    return np.broadcast_to(np.uint8(_HOSTILE_BYTES[start % len(_HOSTILE_BYTES)]), size)


@contextmanager
def garbage_in_buffers(seed):
    """Each allocation gets other garbage, so two runs that read it are likely to differ."""
    rng = random.Random(seed)

    def filling(runtime_type):
        allocate = runtime_type.allocate

        def allocate_filled(runtime, size):
            buffer = allocate(runtime, size)
            runtime.upload(buffer, garbage(buffer.size, start=rng.randrange(_STARTS)))
            return buffer

        return mock.patch.object(runtime_type, "allocate", allocate_filled)

    with filling(DirectRuntime), filling(KomputeRuntime):
        yield
