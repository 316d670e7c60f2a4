"""The other tests can only notice garbage that is really there."""

import numpy as np
import pytest

import vkcompute as vc
from vkcompute._runtime.interface import Download


def whole_buffer(tensor):
    buffer = tensor._storage.buffer
    contents = np.empty(buffer.size, np.uint8)
    tensor.device._runtime.download([Download(buffer, 0, contents)])
    return contents


@pytest.mark.parametrize("size", [5, 4097, (5 << 20) + 1])
@pytest.mark.parametrize("xp", [np, vc], ids=["uploaded", "computed"])
def test_garbage_follows_the_elements_in_new_and_recycled_buffers(xp, size):
    vc.default_device().memory.release()
    for length in (size + 16, size):
        contents = whole_buffer(vc.asarray(xp.zeros(length, dtype=np.uint8)))
        assert not contents[:length].any()
        assert contents[length + 3 :].all()  # Kompute uploads whole words
