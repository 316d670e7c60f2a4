"""Every kernel choice fits a device that has only what Vulkan guarantees.

The work is planned and linked, and its needs are read from the SPIR-V. Nothing runs.
"""

import math
from dataclasses import replace

import pytest

import vkcompute as vc
from vkcompute import nn
from vkcompute._runtime.info import Limits
from vkcompute._spirv.foreign import ForeignModule
from vkcompute._spirv.module import Module
from vkcompute._spirv.reflect import reflect

pytestmark = pytest.mark.host
e = vc.empty


def half(shape):
    return vc.empty(shape, vc.float16)


WORK = {
    "many inputs": lambda: vc.compile(sum)([e(5000) for _ in range(9)]),
    "transpose": lambda: e((512, 512)).T + e((512, 512)),
    "most groups": lambda: vc.exp(e(2**25)[::2]),
    "product": lambda: [e((m, k)) @ e((k, n)) for m, k, n in [(2048,) * 3, (33, 65536, 47)]],
    "half product": lambda: half((1024, 1024)) @ half((1024, 1024)).T,
    "matrix and vector": lambda: (e((4096, 4096)) @ e(4096), e(4096) @ e((4096, 4096))),
    "softmax": lambda: [nn.softmax(e((4, n))) for n in (10, 4096, 2**20)],
    "reductions": lambda: [vc.sum(e((3000, 3000)), axis=axis) for axis in (None, 0, 1)],
    "argmax": lambda: vc.argmax(e((8, 100000)), axis=1),
    "scan": lambda: vc.cumulative_sum(e(10**6)),
    "sort": lambda: [vc.argsort(e((2, n))) for n in (100, 4096, 10**5)],
    "topk": lambda: nn.topk(e((4, 50000)), 10),
    "layer norm": lambda: nn.layer_norm(e((64, 4096)), (4096,), e(4096), e(4096)),
    "take": lambda: vc.take(e((1000, 64)), e(5000, vc.int64), axis=0),
    "convolution": lambda: nn.conv2d(e((2, 64, 56, 56)), e((128, 64, 3, 3)), e(128), padding=1),
    "depthwise": lambda: nn.conv2d(e((2, 64, 56, 56)), e((64, 1, 3, 3)), groups=64),
    "pooling": lambda: nn.max_pool2d(e((2, 64, 56, 56)), 3),
    "attention": lambda: [
        nn.scaled_dot_product_attention(*[e((1, 8, 512, d))] * 3, is_causal=True) for d in (64, 256)
    ],
}


@pytest.mark.parametrize("work", WORK.values(), ids=WORK)
def test_dispatches_fit(direct, monkeypatch, work):
    limits, planned = Limits(), []
    direct._runtime.info = replace(direct.info, limits=limits, features=frozenset())

    def prepare(dispatches, *options, **named):
        planned.extend(dispatches)
        return lambda buffers: None

    monkeypatch.setattr(direct._runtime, "prepare", prepare)
    work()
    assert planned
    for dispatch in planned:
        assert len(dispatch.bindings) <= limits.bindings
        assert len(dispatch.push_constants) <= limits.push_constant_bytes
        assert max(dispatch.groups) <= min(limits.groups)
    for shader in {dispatch.shader for dispatch in planned}:
        declared = reflect(Module.parse(shader.spirv())).constants.values()
        module = ForeignModule(shader.spirv(), {i: shader.constants[i] for i in {0, *declared}})
        assert not module.features
        assert math.prod(module.local_size) <= limits.threads
        assert module.shared_bytes <= limits.shared_memory_bytes
