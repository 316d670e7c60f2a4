"""Sketches and workloads."""

__all__: list[str] = []
