"""Cutting a transform's length into passes over memory, and those into stages in registers."""

import itertools
import math

_PRIMES = (13, 11, 7, 5, 3, 2)
LARGEST_RADIX = 16


def _small_primes(n: int) -> list[int]:
    """Those factors of `n` that the kernel has butterflies for, the largest first."""
    found = []
    for prime in _PRIMES:
        while n % prime == 0:
            found.append(prime)
            n //= prime
    return found


def is_smooth(n: int) -> bool:
    """Whether the kernel can transform this length."""
    return math.prod(_small_primes(n)) == n


def balanced_factors(n: int, largest: int) -> list[int]:
    """Few factors of a smooth `n`, of like size and none above `largest`, in descending order."""
    primes = _small_primes(n)
    for count in itertools.count(1):
        factors = [1] * count
        for prime in primes:
            factors[factors.index(min(factors))] *= prime
        if max(factors) <= largest:
            break
    return sorted((factor for factor in factors if factor > 1), reverse=True)


def radices(n: int, largest: int) -> list[int]:
    """A butterfly has a power of two or an odd number of points. Primes may pass `largest`."""
    twos = n & -n
    return balanced_factors(twos, largest) + balanced_factors(n // twos, max(largest, *_PRIMES))
