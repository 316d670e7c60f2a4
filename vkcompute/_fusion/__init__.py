"""From recorded operations to fused, memory-planned work."""
