"""Tensors made of copies of others."""

__all__: list[str] = []
