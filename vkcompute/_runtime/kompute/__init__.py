"""The runtime on Kompute (`kp` 0.9.0)."""
