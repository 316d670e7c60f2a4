"""The kernels of object detection."""
