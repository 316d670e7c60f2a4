"""Softmax and the norms of rows."""
