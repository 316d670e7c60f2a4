"""Loading, reflecting and linking precompiled SPIR-V."""
