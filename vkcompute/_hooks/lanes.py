"""The elements that one call of a hook works on, converted between forms only on demand."""

from __future__ import annotations

from collections.abc import Sequence

from .._base.dtypes import DType, bool_, compute_type, float16, is_bfloat16
from .body import Body, Value


class Lanes:
    """Made from any one form. Data that is only moved stays packed, and keeps every bit.

    - `words`: as in memory, 32 bits at a time.
    - `bits`: each element's own bits, in a `uint`, or a `uvec2` for 64 bits.
    - `values`: each element in the type that it is computed in.
    - `results`: like `values`, but not yet rounded or wrapped to the dtype.
    """

    def __init__(
        self,
        body: Body,
        dtype: DType,
        count: int,
        *,
        words: Sequence[Value] | None = None,
        bits: Sequence[Value] | None = None,
        results: Sequence[Value] | None = None,
    ) -> None:
        self._body = body
        self.dtype = dtype
        self.count = count
        self._width = 8 * dtype.itemsize
        self._words = words
        self._bits = bits
        self._results = results

    @property
    def is_packed(self) -> bool:
        """Whether it comes straight from a wide load."""
        return self._words is not None

    @property
    def values(self) -> Sequence[Value]:
        if self._results is not None and (self._width >= 32 or self.dtype == bool_):
            return self._results
        if self._results is not None and self.dtype == float16:
            # Mesa drops a conversion to float16 and back, unless something unknown comes between.
            zero = self._body.scalar("zero", 0)
            return [self._decode(self._body.emit("bit_or", bits, zero)) for bits in self.bits]
        return [self._decode(bits) for bits in self.bits]

    @property
    def bits(self) -> Sequence[Value]:
        if self._bits is None:
            if self._results is not None:
                self._bits = [self._encode(result) for result in self._results]
            else:
                self._bits = [self._unpack(lane) for lane in range(self.count)]
        return self._bits

    @property
    def words(self) -> Sequence[Value]:
        if self._words is not None:
            return self._words
        body = self._body
        if self._width == 64:
            return [body.emit("extract", bits, detail=i) for bits in self.bits for i in (0, 1)]
        if self._results is not None and self.dtype == float16 and self.count > 1:
            pairs = zip(self._results[::2], self._results[1::2], strict=True)
            return [body.call("encode_halves", *pair) for pair in pairs]
        words: list[Value] = []
        for lane, bits in enumerate(self.bits):
            if shift := lane * self._width % 32:
                moved = body.emit("shift_left", bits, body.literal(shift))
                words[-1] = body.emit("bit_or", words[-1], moved)
            else:
                words.append(bits)
        return words

    def reinterpreted(self, dtype: DType) -> Lanes:
        return Lanes(self._body, dtype, self.count, words=self._words, bits=self.bits)

    def zeroed_unless(self, conditions: Sequence[Value | None]) -> Lanes:
        """`None` stands for a condition that is known to hold."""
        if all(condition is None for condition in conditions):
            return self
        bits = [
            bits if condition is None else self._body.call("bits_or_zero", condition, bits)
            for condition, bits in zip(conditions, self.bits, strict=True)
        ]
        return Lanes(self._body, self.dtype, self.count, bits=bits)

    def _unpack(self, lane: int) -> Value:
        body, words = self._body, self._words
        assert words is not None
        word, shift = divmod(lane * self._width, 32)
        if self._width == 64:
            return body.emit("construct", words[word], words[word + 1], detail="uvec2")
        bits = body.emit("shift_right", words[word], body.literal(shift)) if shift else words[word]
        return bits if shift + self._width == 32 else self._low_bits(bits)

    def _low_bits(self, word: Value) -> Value:
        return self._body.emit("bit_and", word, self._body.literal((1 << self._width) - 1))

    def _decode(self, bits: Value) -> Value:
        body = self._body
        match compute_type(self.dtype), self._width:
            case "bool", _:
                return body.call("decode_bool", bits)
            case "float", 16 if is_bfloat16(self.dtype):
                return body.call("decode_bfloat16", bits)
            case "float", 16:
                return body.call("decode_half", bits)
            case "float", _:
                return body.emit("bitcast", bits, detail="float")
            case "complex64", _:
                return body.emit("bitcast", bits, detail="vec2")
            case "int", 8 | 16:
                return body.call("sign_extend", bits, body.literal(self._width, "int"))
            case "int" | "int64", width:
                return body.emit("bitcast", bits, detail="int" if width == 32 else "ivec2")
        return bits

    def _encode(self, result: Value) -> Value:
        body = self._body
        if self.dtype == bool_:
            return body.call("encode_bool", result)
        if self.dtype == float16:
            return body.call("encode_half", result)
        if is_bfloat16(self.dtype):
            return body.call("encode_bfloat16", result)
        bits = body.emit("bitcast", result, detail="uvec2" if self._width == 64 else "uint")
        return self._low_bits(bits) if self._width < 32 else bits
