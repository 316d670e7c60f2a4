"""Polynomials with whole coefficients, in one form, so that equal ones are equal tuples."""

import math
from collections import Counter
from collections.abc import Iterable

Monomial = tuple[int, ...]
"""The numbers of the unknowns that are multiplied, sorted."""
Polynomial = tuple[tuple[Monomial, int], ...]
"""Monomials with their coefficients, highest first."""


def total(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
    sums: dict[Monomial, int] = {}
    for monomial, coefficient in terms:
        sums[monomial] = sums.get(monomial, 0) + coefficient
    kept = (term for term in sums.items() if term[1])
    return tuple(sorted(kept, key=lambda term: (len(term[0]), term[0]), reverse=True))


def constant(value: int) -> Polynomial:
    return (((), value),) if value else ()


def is_constant(a: Polynomial) -> bool:
    return not (a and a[0][0])


def difference(a: Polynomial, b: Polynomial) -> Polynomial:
    return total([*a, *((monomial, -coefficient) for monomial, coefficient in b)])


def product(a: Polynomial, b: Polynomial) -> Polynomial:
    return total((tuple(sorted(m + n)), c * d) for m, c in a for n, d in b)


def divide(a: Polynomial, b: Polynomial) -> tuple[Polynomial, Polynomial]:
    """`q` and `r` with `a = q * b + r`, where `b`'s highest term divides no term of `r`."""
    (highest, factor), quotient, rest = b[0], [], []
    while a:
        monomial, coefficient = a[0]
        left = Counter(monomial) - Counter(highest)
        if coefficient % factor or left.total() != len(monomial) - len(highest):
            rest.append(a[0])
            a = a[1:]
        else:
            quotient.append((tuple(left.elements()), coefficient // factor))
            a = difference(a, product(tuple(quotient[-1:]), b))
    return total(quotient), total(rest)


def common_factor(a: Polynomial, b: Polynomial) -> Polynomial:
    """The largest single term that divides both."""
    (first, _), *terms = a + b
    shared = Counter(first)
    for monomial, _ in terms:
        shared &= Counter(monomial)
    return ((tuple(shared.elements()), math.gcd(*(c for _, c in a + b))),)


def split(a: Polynomial) -> tuple[int, Polynomial, int]:
    """`a = factor * primitive + offset`. All that differ only in those two share the primitive."""
    terms, offset = (a, 0) if a[-1][0] else (a[:-1], a[-1][1])
    factor = math.gcd(*(c for _, c in terms)) * (1 if terms[0][1] > 0 else -1)
    return factor, tuple((monomial, c // factor) for monomial, c in terms), offset
