"""What reductions and scans compute, as steps on states."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._base.dtypes import DType, bool_, compute_type, is_complex, is_floating, is_integer, widened
from ..._base.errors import complex_refusal
from ..._hooks.body import WORD_MASK, Value
from ..._hooks.hook import Hook
from ..._hooks.lanes import Lanes
from ..._hooks.launch import Launch
from ..._hooks.states import State, pack, unpack, words_of
from ..._nodes.node import View


class Accumulator(ABC):
    """An associative and commutative way to merge states."""

    @property
    @abstractmethod
    def identity(self) -> Sequence[int]:
        """The words of the state that changes no other."""

    @abstractmethod
    def start(self, hook: Hook, source: View) -> list[State]:
        """The state of each lane's element alone. The hook's axes are row and column."""

    @abstractmethod
    def merge(self, hook: Hook, a: State, b: State) -> State: ...

    @abstractmethod
    def result(self, hook: Hook, state: State) -> Value: ...

    @property
    def words(self) -> int:
        return len(self.identity)

    def identity_unless(self, hook: Hook, condition: Value | None, state: State) -> State:
        """`None` stands for a condition that is known to hold."""
        if condition is None:
            return state
        body = hook.body
        pairs = zip(state, map(body.literal, self.identity), strict=True)
        return [body.call("op_where", condition, *pair) for pair in pairs]

    def finish(self, hook: Hook, states: Sequence[State]) -> None:
        hook.finish([self.result(hook, state) for state in states])

    def define_hooks(self, launch: Launch, row_lanes: int) -> None:
        """Those of `shaders/reduction/accumulator.glsl`."""
        hook = launch.hook("identity")
        hook.returns(pack(hook, [list(map(hook.body.literal, self.identity))] * row_lanes))
        hook = launch.hook("merge")
        pairs = zip(*(unpack(hook, i, self.words, row_lanes) for i in range(2)), strict=True)
        hook.returns(pack(hook, [self.merge(hook, a, b) for a, b in pairs]))


@dataclass(frozen=True)
class Fold(Accumulator):
    """Applies the library's `op_<function>` in the type that `dtype` is computed in."""

    function: str
    """`"add"`, `"multiply"`, `"maximum"` or `"minimum"`."""
    dtype: DType

    def __post_init__(self) -> None:
        if is_complex(self.dtype) and self.function not in ("add", "multiply"):
            raise complex_refusal(self.function)

    @property
    def _wide(self) -> DType:
        """Narrow values are only rounded or wrapped at the end. Booleans are 0 and 1."""
        return widened(self.dtype)

    @property
    def neutral(self) -> float:
        """The value that changes no other."""
        low, high = (-math.inf, math.inf) if is_floating(self.dtype) else (0, 1)
        if is_integer(self.dtype):
            low, high = np.iinfo(self.dtype).min, np.iinfo(self.dtype).max
        return {"add": 0, "multiply": 1, "maximum": low, "minimum": high}[self.function]

    @property
    def identity(self) -> Sequence[int]:
        return [int(word) for word in np.array([self.neutral], self._wide).view(np.uint32)]

    def _state(self, hook: Hook, value: Value) -> State:
        return Lanes(hook.body, self._wide, 1, results=[value]).words

    def _value(self, hook: Hook, state: State) -> Value:
        return Lanes(hook.body, self._wide, 1, words=state).values[0]

    def start(self, hook: Hook, source: View) -> list[State]:
        values = hook.read(source).values
        types = [compute_type(dtype) for dtype in (source.dtype, self.dtype, self._wide)]
        for old, new in itertools.pairwise(types):
            if old != new:
                values = [hook.body.call(f"to_{new}", value) for value in values]
        return [self._state(hook, value) for value in values]

    def merge(self, hook: Hook, a: State, b: State) -> State:
        operands = self._value(hook, a), self._value(hook, b)
        return self._state(hook, hook.body.call(f"op_{self.function}", *operands))

    def result(self, hook: Hook, state: State) -> Value:
        value = self._value(hook, state)
        return hook.body.call("to_bool", value) if self.dtype == bool_ else value


@dataclass(frozen=True)
class FirstLargest(Accumulator):
    """The column, as a uint32, of the first largest among unsigned keys."""

    key_words: int

    @property
    def identity(self) -> Sequence[int]:
        return [WORD_MASK] + [0] * self.key_words

    def start(self, hook: Hook, source: View) -> list[State]:
        return keys_with_columns(hook, source)

    def merge(self, hook: Hook, a: State, b: State) -> State:
        candidates = [hook.vector(state, f"uvec{self.words}") for state in (a, b)]
        return words_of(hook, hook.body.call("first_largest", *candidates), self.words)

    def result(self, hook: Hook, state: State) -> Value:
        return state[0]


@dataclass(frozen=True)
class RangeAroundZero(Accumulator):
    """How far floats reach above and below zero, as the words of a uint64. NaN is left out."""

    @property
    def identity(self) -> Sequence[int]:
        return [0, 0]

    def start(self, hook: Hook, source: View) -> list[State]:
        call = hook.body.call
        return [[call("reach_above", x), call("reach_below", x)] for x in hook.read(source).values]

    def merge(self, hook: Hook, a: State, b: State) -> State:
        return [hook.body.call("op_maximum", *pair) for pair in zip(a, b, strict=True)]

    def result(self, hook: Hook, state: State) -> Value:
        return hook.vector(state, "uvec2")


def keys_with_columns(hook: Hook, keys: View) -> list[State]:
    """For each lane its column, then the words of its uint32 or uint64 key."""
    words, width = hook.read(keys).words, keys.dtype.itemsize // 4
    columns = hook.indexer.values(hook.coordinates[1])
    return [[column, *words[i * width : (i + 1) * width]] for i, column in enumerate(columns)]
