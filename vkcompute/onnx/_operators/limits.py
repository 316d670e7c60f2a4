"""What a small file may ask the host to build. Each limit is checked before the work starts."""

from dataclasses import dataclass

MOST_UNROLLED = 4096
_LONGEST_TABLE = 1 << 27
_LONGEST_LIST = 1 << 16


class TooManySteps(Exception):
    """The host must run the node that is its argument, since it is too long to unroll."""


@dataclass
class Steps:
    """The steps that one node unrolls, with those of the nodes inside it."""

    taken: int = 0

    def take(self, count: int) -> None:
        self.taken += count
        if self.taken > MOST_UNROLLED:
            raise TooManySteps


def check_table(count: int) -> None:
    """Refuse a list of positions that is too long to be made on the host."""
    if count > _LONGEST_TABLE:
        raise NotImplementedError(
            f"it makes {count:,} positions, and the limit is {_LONGEST_TABLE:,}"
        )


def check_list(count: int) -> None:
    """Refuse more sizes or axes than any valid node has."""
    if count > _LONGEST_LIST:
        raise ValueError(f"it has a list of {count:,} sizes or axes")
