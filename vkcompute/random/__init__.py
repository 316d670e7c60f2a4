"""Seeded random values, made on the device."""
