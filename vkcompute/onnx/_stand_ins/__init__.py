"""What clients import from onnxruntime's tools to run a model, for when it is not installed."""
