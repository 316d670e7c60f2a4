"""Devices, buffers and ordering. No other layer sees Kompute or a Vulkan handle."""
