"""Stands in for `onnxruntime.transformers`, without its optimizer."""
