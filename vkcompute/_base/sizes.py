"""Sizes, offsets and scalars that a plan takes at run time.

A `Tracked` number passes for an `int`, a `float` or one of NumPy's. It has the value of the call
that is being traced, and notes on a tape what is done with it:

- Arithmetic gives another tracked number.
- A comparison gives a plain bool, and a guard: the plan is for the calls that answer alike.
- All else, such as `int`, `range`, `len` or a hash, *pins* it: the plan is for that value alone.

So any code is right with tracked numbers, and the functions here only make its plans serve more
calls. Each takes plain numbers too, and then gives a plain one.
"""

import math
import operator
import sys
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, SupportsIndex, TypeVar

import numpy as np

from . import polynomials
from .polynomials import Polynomial
from .tape import Tape, Unknown

_Result = TypeVar("_Result")
NUMPY_NUMBERS = frozenset(np.dtype(code).type for code in np.typecodes["AllInteger"] + "efd")
NUMBERS = NUMPY_NUMBERS | {int, float}
"""The types that can be tracked."""
_SAME_FOR_ALL_VALUES = ("dtype", "itemsize", "ndim", "shape", "size")


class Tracked:
    __slots__ = ("key", "tape", "terms", "value")

    def __init__(self, tape: Tape, terms: Polynomial, value: Any) -> None:
        self.tape = tape
        self.terms = terms
        self.value = value
        self.key = object()
        """Stands for it in a dict, where its own hash would pin it."""

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For `isinstance`. A true subclass of `int` would be read by C code unnoticed."""
        return type(self.value)

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self.value, name)  # probing for what an int lacks pins nothing
        return attribute if name in _SAME_FOR_ALL_VALUES else getattr(pinned(self), name)

    def bit_length(self) -> int:
        return step(int.bit_length, self)

    def __neg__(self) -> Any:
        return -1 * self if _is_whole(self) else step(operator.neg, self)  # type: ignore[operator]

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        if not _is_whole(self):
            return step(abs, self)
        return -self if self < 0 else self  # type: ignore[operator]

    def __bool__(self) -> bool:
        return not operator.eq(self, 0)

    def __hash__(self) -> int:
        return hash(self.key if self.tape.is_planning else pinned(self))

    def __format__(self, specification: str = "") -> str:
        """Our own text is for errors, which some checks word before they know of one."""
        is_ours = sys._getframe(1).f_globals.get("__name__", "").startswith("vkcompute.")
        return format(self.value if is_ours else pinned(self), specification)

    __repr__ = __format__

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(pinned(self), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        """As an array it would have a dtype, where a Python number takes its partner's."""
        if method == "__call__" and not options and all(map(_is_number, inputs)):
            return step(ufunc, *inputs)
        return getattr(ufunc, method)(*map(pinned, inputs), **options)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        options = {name: pinned(value) for name, value in kwargs.items()}
        return function._implementation(*map(pinned, args), **options)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return type(self.value), (pinned(self),)


def is_tracked(x: object) -> bool:
    return type(x) is Tracked and x.tape.is_open


def _is_number(x: object) -> bool:
    return type(example(x)) in NUMBERS or type(x) is bool


def _is_whole(x: object) -> bool:
    """NumPy's integers wrap, so they are no polynomials."""
    return type(example(x)) in (int, bool)


def _exactly(x: Any) -> Hashable:
    """It tells -0.0 from 0.0, and NaN equals itself."""
    return x.hex() if type(x) is float else x.tobytes() if type(x) in NUMPY_NUMBERS else x


def example(x: Any) -> Any:
    """Its value in the traced call, with no guard. Only for choices that are right for any."""
    return x.value if type(x) is Tracked else x


def variable(tape: Tape, value: Any) -> Any:
    return _number(tape, tape.unknown(None, (), value), value)


def pinned(x: _Result) -> _Result:
    """The plain number. Anything else is returned as it is."""
    return _pin(x) if isinstance(x, Tracked) else x


def _pin(x: Tracked) -> Any:
    tape = x.tape
    if tape.is_open and not polynomials.is_constant(x.terms):
        is_input = all(tape.unknowns[n].function is None for m, _ in x.terms for n in m)
        if is_input or not tape.is_planning:  # a planner pins its tiles, which many sizes share
            tape.pins[_caller()] = None
        if _is_whole(x):
            tape.assume_zero(polynomials.difference(x.terms, polynomials.constant(x.value)), True)
        else:
            step(_exactly, x)
    return x.value


def _caller() -> str:
    """The line of the user's that is running, and the function of ours that it called."""
    frame: Any = sys._getframe()
    ours = ""
    while frame is not None:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in ("vkcompute", "numpy"):
            return f"{ours and ours + ' at '}{frame.f_code.co_filename}:{frame.f_lineno}"
        if package == "vkcompute" and frame.f_code.co_filename != __file__:
            ours = ours or f"{frame.f_globals['__name__']}.{frame.f_code.co_qualname}"
        frame = frame.f_back
    return ours


def step(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """A pure function as one line of the tape, so that its branches make no guards.

    A number in return is tracked, and all else is guarded. The arguments must be hashable.
    """
    for x in arguments:
        if type(x) is Tracked and x.tape.is_open:
            tape = x.tape
            break
    else:
        return function(*map(example, arguments))
    key = (function, *map(_key, arguments))
    if key not in tape.known:
        try:
            value = function(*map(example, arguments))
        except Exception:  # the caller may catch it, and go on in a way that suits these alone
            for argument in arguments:
                pinned(argument)
            raise
        if type(value) in NUMBERS:
            tape.known[key] = _number(tape, tape.unknown(function, arguments, value), value)
        else:
            tape.decisions.append(Unknown(function, arguments, value))
            tape.known[key] = value
    result: _Result = tape.known[key]
    return result


class Postponed(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]


def postponed(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Like `step`, for a result of any type that nothing reads before the plan is run."""
    if any(map(is_tracked, arguments)):
        return Postponed(function, arguments)  # type: ignore[return-value]
    return function(*map(example, arguments))


def as_index(x: SupportsIndex) -> int:
    """`operator.index`, which pins nothing."""
    if type(x) is not Tracked:
        return operator.index(x)
    return +x if _is_whole(x) else step(operator.index, x)


def smaller(a: int, b: int) -> int:
    """`min`, with no guard on which it is."""
    return -larger(-a, -b)


def larger(a: int, b: int) -> int:
    """`max`, with no guard on which it is."""
    excess = a - b
    return b + step(max, excess, 0) if is_tracked(excess) else a if excess > 0 else b


def coarsened(size: int) -> int:
    """To choose a kernel by: at least the size, as it would be if the variables were rounded up.

    The many multiples of one length in a model then change their kernels at the same few lengths.
    """
    return larger(_with_rounded_variables(size), size)


def _with_rounded_variables(x: Any) -> Any:
    if not is_coarse(x):
        return x
    tape = x.tape

    def unknown(number: int) -> Any:
        if (key := (coarsened, number)) not in tape.known:
            function, arguments, value = tape.unknowns[number]
            tape.known[key] = (
                step(function, *map(_with_rounded_variables, arguments))
                if function
                else step(_rounded_up, _number(tape, (((number,), 1),), value))
            )
        return tape.known[key]

    return sum(c * math.prod(map(unknown, monomial)) for monomial, c in x.terms)


def _rounded_up(x: Any) -> Any:
    """To one of two values in each octave."""
    if not 4 < x < 1 << 31:
        return x
    unit = 1 << (math.ceil(x) - 1).bit_length() - 2
    return type(x)(math.ceil(x / unit) * unit)


def surely_divides(divisor: int, x: int) -> bool:
    """Whether it does in every call. It makes no guard, so it suits shortcuts that are exact."""
    if type(x) is type(divisor) is int:
        return x % divisor == 0
    tape = _tape_of(divisor, x)
    return not polynomials.divide(_terms(tape, x), _terms(tape, divisor))[1]


def sure_common_divisor(a: int, b: int) -> int:
    """Of two positive numbers: the greatest that `surely_divides` both."""
    if type(a) is type(b) is int:
        return math.gcd(a, b)
    if surely_divides(a, b) or surely_divides(b, a):
        return a if surely_divides(a, b) else b
    tape = _tape_of(a, b)
    return abs(_number(tape, polynomials.common_factor(_terms(tape, a), _terms(tape, b))))  # type: ignore[no-any-return]


def common_divisor(*numbers: int) -> int:
    """`math.gcd`, as a plain number. For a number of lanes, which has few values.

    Of coarse sizes it is only what divides them in every call, so that they share one plan.
    """
    for x in filter(is_coarse, numbers):
        return math.gcd(*(c for number in numbers for _, c in _terms(x.tape, number)))  # type: ignore[attr-defined]
    return pinned(step(math.gcd, *numbers))


def is_multiple(x: int, lanes: int) -> bool:
    """For a shortcut, such as a wide load. A coarse size counts only if it is one in every call."""
    return surely_divides(lanes, x) if is_coarse(x) else x % lanes == 0


def is_coarse(x: Any) -> bool:
    return is_tracked(x) and x.tape.is_coarse


def _tape_of(a: Any, b: Any) -> Tape:
    tape: Tape = a.tape if is_tracked(a) or type(b) is not Tracked else b.tape
    return tape


def _key(x: Any) -> Hashable:
    return x.key if type(x) is Tracked else (type(x), _exactly(x))


def _terms(tape: Tape, x: Any) -> Polynomial:
    is_own = type(x) is Tracked and x.tape is tape and tape.is_open
    return x.terms if is_own else polynomials.constant(int(example(x)))


def _number(tape: Tape, terms: Polynomial, value: Any = None) -> Any:
    if polynomials.is_constant(terms):
        return terms[0][1] if terms else 0
    if (terms,) not in tape.known:
        tape.known[terms,] = Tracked(tape, terms, tape.value(terms) if value is None else value)
    return tape.known[terms,]


def _floor_divide(tape: Tape, a: Polynomial, b: Polynomial) -> Any:
    whole, rest = polynomials.divide(a, b)
    left: Any = _number(tape, rest)
    divisor = _number(tape, b)
    if type(left) is int and abs(left) <= 1 and (left == 0 or divisor > 1):
        return _number(tape, whole) - (left < 0)
    if type(divisor) is int and divisor > 0 and is_tracked(left):
        factor, _, offset = polynomials.split(rest)
        if (shared := math.gcd(factor, divisor)) > 1:
            left, divisor = (left - offset % shared) // shared, divisor // shared
    return _number(tape, whole) + step(operator.floordiv, left, divisor)


def _remainder(tape: Tape, a: Polynomial, b: Polynomial) -> Any:
    x, divisor = _number(tape, a), _number(tape, b)
    return x - x // divisor * divisor


def _is_at_least(tape: Tape, a: Polynomial, b: Polynomial) -> bool:
    excess = polynomials.difference(a, b)
    holds: bool = tape.value(excess) >= 0
    if not polynomials.is_constant(excess):
        shortfall = polynomials.difference(polynomials.constant(-1), excess)
        tape.assume_not_negative(excess if holds else shortfall)
    return holds


def _is_equal(tape: Tape, a: Polynomial, b: Polynomial) -> bool:
    excess = polynomials.difference(a, b)
    holds: bool = tape.value(excess) == 0
    if not polynomials.is_constant(excess):
        tape.assume_zero(excess, holds)
    return holds


_ON_POLYNOMIALS: dict[str, Callable[[Tape, Polynomial, Polynomial], Any]] = {
    "add": lambda tape, a, b: _number(tape, polynomials.total(a + b)),
    "sub": lambda tape, a, b: _number(tape, polynomials.difference(a, b)),
    "mul": lambda tape, a, b: _number(tape, polynomials.product(a, b)),
    "floordiv": _floor_divide,
    "mod": _remainder,
    "ge": _is_at_least,
    "le": lambda tape, a, b: _is_at_least(tape, b, a),
    "lt": lambda tape, a, b: not _is_at_least(tape, a, b),
    "gt": lambda tape, a, b: not _is_at_least(tape, b, a),
    "eq": _is_equal,
    "ne": lambda tape, a, b: not _is_equal(tape, a, b),
}


def _binary(name: str, is_reflected: bool) -> Callable[[Tracked, Any], Any]:
    plain, exact = getattr(operator, f"__{name}__"), _ON_POLYNOMIALS.get(name)
    divides = name in ("floordiv", "mod")

    def method(self: Tracked, other: Any, modulus: Any = None) -> Any:
        if modulus is not None:
            return step(pow, self, other, modulus)
        kind, tape = type(other), self.tape
        key = (method, self.key, other.key if kind is Tracked else other if kind is int else None)
        if (result := tape.known.get(key)) is not None:
            return result
        a, b = (other, self) if is_reflected else (self, other)
        if not _is_number(other):
            is_number = isinstance(other, complex | np.generic | np.ndarray | int | float)
            return plain(pinned(a), pinned(b)) if is_number else NotImplemented
        if not tape.is_open:
            return plain(other, self.value) if is_reflected else plain(self.value, other)
        if exact is None or not (_is_whole(a) and _is_whole(b)) or (divides and b == 0):
            result = step(plain, a, b)
            if name == "pow":  # the only one whose type depends on the values
                step(type, result)
            return result
        result = exact(tape, _terms(tape, a), _terms(tape, b))
        if key[-1] is not None:
            tape.known[key] = result
        return result

    return method


def _pinning(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *options: function(pinned(self), *options)


def _stepping(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *options: step(function, self, *options)


def _define_operators() -> None:
    methods = {name: _binary(name, False) for name in ("lt", "le", "gt", "ge", "eq", "ne")}
    arithmetic = "add sub mul truediv floordiv mod pow lshift rshift and or xor"
    for name in arithmetic.split():
        methods |= {name: _binary(name, False), f"r{name}": _binary(name, True)}
    methods |= {"divmod": lambda a, b: (a // b, a % b), "rdivmod": lambda a, b: (b // a, b % a)}
    conversions: list[Any] = [operator.index, int, float, complex]
    roundings: list[Any] = [operator.invert, round, math.floor, math.ceil, math.trunc]
    methods |= {function.__name__: _pinning(function) for function in conversions}
    methods |= {function.__name__: _stepping(function) for function in roundings}
    for name, method in methods.items():
        setattr(Tracked, f"__{name}__", method)


_define_operators()
