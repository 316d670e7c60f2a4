"""The machinery that every kernel family uses to turn fused nodes into a dispatch."""
