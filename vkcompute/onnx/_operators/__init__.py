"""The translation of each ONNX operator into vkcompute's functions, in one module per family."""

from . import (  # noqa: F401 - each registers its operators
    activations,
    constants,
    control_flow,
    convolution,
    draws,
    elementwise,
    fourier,
    indexing,
    integer_products,
    microsoft_attention,
    microsoft_decoding,
    microsoft_layers,
    microsoft_quantized,
    normalization,
    packed_weights,
    patches,
    pooling,
    products,
    quantization,
    recurrent,
    reductions,
    resize,
    sampling,
    selection,
    sequences,
    shapes,
    spectra,
)
from .registry import TRANSLATIONS

__all__ = ["NEWEST_OPSET", "OLDEST_OPSET", "TRANSLATIONS"]

OLDEST_OPSET = 9
NEWEST_OPSET = 29
