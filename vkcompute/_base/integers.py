"""Rounding sizes and counts up."""

from .sizes import step


def ceil_divide(a: int, b: int) -> int:
    return -(-a // b)


def round_up(n: int, multiple: int) -> int:
    return ceil_divide(n, multiple) * multiple


def next_power_of_two(n: int) -> int:
    return step(_next_power_of_two, n)


def _next_power_of_two(n: int) -> int:
    return 1 << max(n - 1, 0).bit_length()
