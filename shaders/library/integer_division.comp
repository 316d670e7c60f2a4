#version 450
#extension GL_GOOGLE_include_directive : require
// Integer division that rounds down, as Python's does. A zero divisor gives 0, as in NumPy.
// GLSL's % is undefined for negative operands, so this works on magnitudes.
#include "integers.glsl"

uint op_floor_divide(const uint a, const uint b) { return b == 0 ? 0 : a / max(b, 1); }
uint op_remainder(const uint a, const uint b) { return a % max(b, 1); }

int op_floor_divide(const int a, const int b) {
    const uint top = uint(a < 0 ? -a : a), bottom = uint(b < 0 ? -b : b);
    if ((a ^ b) >= 0) return int(op_floor_divide(top, bottom));
    return -int(op_floor_divide(top + bottom - 1, bottom));
}

int op_remainder(const int a, const int b) { return b == 0 ? 0 : a - b * op_floor_divide(a, b); }

float approximate(const Uint64 x) { return float(x.y) * 4294967296.0 + float(x.x); }

// Long division in digits of 18 bits. Each is estimated in floats, and scaled to be too small
// whatever their rounding errors are.
Uint64 op_floor_divide(const Uint64 a, const Uint64 b) {
    if (b == Uint64(0)) return b;
    const float inverse = (1.0 - 1.0 / 524288.0) / approximate(b);
    Uint64 quotient = Uint64(0), rest = a;
    [[unroll]] for (int digit = 0; digit < 4; digit++) {
        const Uint64 part = truncate64(approximate(rest) * inverse);
        quotient = add64(quotient, part);
        rest = subtract64(rest, multiply64(part, b));
    }
    return add64(quotient, Uint64(!less64(rest, b), 0));
}

Int64 op_floor_divide(const Int64 a, const Int64 b) {
    const bool is_negative = (a.y ^ b.y) < 0;
    const Uint64 bottom = magnitude64(b);
    const Uint64 round_up = is_negative ? subtract64(bottom, Uint64(1, 0)) : Uint64(0);
    const Uint64 quotient = op_floor_divide(add64(magnitude64(a), round_up), bottom);
    return Int64(is_negative ? negate64(quotient) : quotient);
}

#define REMAINDER(T)                                                                             \
    T op_remainder(const T a, const T b) {                                                       \
        const Uint64 whole = multiply64(Uint64(b), Uint64(op_floor_divide(a, b)));               \
        return b == T(0) ? b : T(subtract64(Uint64(a), whole));                                  \
    }

REMAINDER(Int64)
REMAINDER(Uint64)

void main() {}
