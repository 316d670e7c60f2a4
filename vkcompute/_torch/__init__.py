"""The backend of `torch.compile(model, backend="vkcompute")`, which PyTorch finds by entry point.

Dynamo's graph is exported to ONNX with its weights as inputs. A session then runs a copy in which
they are initializers, so other weights take another session, but no other export.
"""

from .backend import compile_graph

__all__ = ["compile_graph"]
