"""Our kernels in other vendors' compilers, with no such GPU: see docs/other-gpus.md."""
