"""From nodes to a plan: which are fused, into what kernels, and in which buffers."""
