"""Comparing a function of `vkcompute.nn` with PyTorch's of the same name."""

import numpy as np
import torch

import vkcompute as vc

TOLERANCES = {"float16": 2e-3, "float32": 1e-5}


def reference(name, *arrays, **options):
    """In float64."""
    wide = [x.astype(np.float64) if x.dtype.kind == "f" else x for x in arrays]
    return getattr(torch.nn.functional, name)(*map(torch.tensor, wide), **options)


def assert_close(tensor, expected, dtype):
    expected, tolerance = np.asarray(expected), TOLERANCES[np.dtype(dtype).name]
    assert (tensor.shape, tensor.dtype) == (expected.shape, dtype)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(tensor.numpy(), expected, rtol=0, atol=tolerance * largest)


def check(name, *arrays, upload=vc.asarray, **options):
    """`upload` chooses the layout of the first operand."""
    result = getattr(vc.nn, name)(upload(arrays[0]), *map(vc.asarray, arrays[1:]), **options)
    assert_close(result, reference(name, *arrays, **options), arrays[0].dtype)
    return result


def channels_last(array):
    return vc.moveaxis(vc.asarray(np.ascontiguousarray(np.moveaxis(array, 1, -1))), -1, 1)


def is_channels_last(tensor):
    return vc.moveaxis(tensor, 1, -1)._layout.is_contiguous
