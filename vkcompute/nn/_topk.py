"""Topk."""

__all__: list[str] = []
