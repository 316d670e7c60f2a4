"""The convolutions that are no matrix product."""
