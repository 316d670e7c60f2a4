"""Timing each dispatch."""

__all__: list[str] = []
