"""Pure functions from a primitive, its layouts and a device's capabilities to dispatches."""
