"""States: a few raw words that a kernel moves about, and that only its hooks understand."""

from collections.abc import Sequence

from .._base.dtypes import uint32, uint64
from .body import Value
from .hook import Hook
from .index import Index
from .lanes import Lanes
from .work import Work

State = Sequence[Value]
"""One `uint` for each word."""

VECTOR_WORDS = 4


def words_of(hook: Hook, vector: Value, count: int) -> State:
    return [hook.body.emit("extract", vector, detail=word) for word in range(count)]


def pack(hook: Hook, states: Sequence[State]) -> Value:
    """A `uvec4` with the states side by side."""
    return hook.vector([word for state in states for word in state], "uvec4")


def unpack(hook: Hook, argument: int, words: int, count: int = 1) -> list[State]:
    """The first `count` states in one of the hook's vector parameters."""
    packed = words_of(hook, hook.argument(argument), words * count)
    return [packed[state * words : (state + 1) * words] for state in range(count)]


class StateBuffer:
    """Scratch memory that takes states from one dispatch to a later one."""

    def __init__(self, work: Work, count: int, words: int) -> None:
        self._dtype = uint32 if words % 2 else uint64
        self._pieces = 4 * words // self._dtype.itemsize
        self._node = work.scratch((count, self._pieces), self._dtype)

    def _places(self, index: Index) -> list[Index]:
        return [Index(piece).plus(index, times=self._pieces) for piece in range(self._pieces)]

    def read(self, hook: Hook, index: Index | None = None) -> list[State]:
        """The state of each lane at `index`, by default the hook's own."""
        places = self._places(hook.index if index is None else index)
        pieces = [hook.read(self._node.whole(), place).words for place in places]
        width = self._dtype.itemsize // 4
        return [
            [word for words in pieces for word in words[lane * width : (lane + 1) * width]]
            for lane in range(hook.lanes)
        ]

    def write(self, hook: Hook, states: Sequence[State]) -> None:
        width = self._dtype.itemsize // 4
        for piece, place in enumerate(self._places(hook.index)):
            words = [w for state in states for w in state[piece * width : (piece + 1) * width]]
            hook.store(self._node, place, Lanes(hook.body, self._dtype, hook.lanes, words=words))
