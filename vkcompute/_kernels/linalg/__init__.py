"""Planning the steps of matrix factorizations: `shaders/linalg/`."""
