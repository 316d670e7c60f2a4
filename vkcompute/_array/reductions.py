"""Reductions and statistics."""

__all__: list[str] = []
