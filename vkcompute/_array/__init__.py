"""NumPy-style functions: the Python array API namespace."""
