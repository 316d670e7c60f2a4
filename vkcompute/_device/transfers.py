"""Making copies between the host and a device visible."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

is_guarded: ContextVar[bool] = ContextVar("vkcompute_transfer_guard", default=False)


@dataclass(frozen=True)
class Transfer:
    """One copy between the host and a device."""

    direction: str
    """`"upload"` or `"download"`."""
    bytes: int
    cause: str
    """The function that the program called, such as `"numpy.sort"`."""


def summaries(transfers: Iterable[Transfer]) -> list[str]:
    """One line for each direction and cause, the most bytes first."""
    sizes: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for transfer in transfers:
        sizes[transfer.direction, transfer.cause].append(transfer.bytes)
    return [
        f"{len(each)} {direction}{'s' * (len(each) > 1)} of {sum(each):,} bytes by {cause}"
        for (direction, cause), each in sorted(sizes.items(), key=lambda item: -sum(item[1]))
    ]


@contextmanager
def transfer_guard() -> Iterator[None]:
    """Inside the `with` block, turning a tensor into a NumPy array unasked raises `RuntimeError`.

    NumPy and SciPy do that to compute on the CPU. `x.numpy()`, `x.tolist()`, `float(x)`, printing
    and saving still work. It holds for the thread that enters it.
    """
    token = is_guarded.set(True)
    try:
        yield
    finally:
        is_guarded.reset(token)
