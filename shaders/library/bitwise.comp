#version 450
#extension GL_GOOGLE_include_directive : require
// Logical and bitwise functions. A shift by a negative count, or by the whole width or more,
// shifts every bit out, as in NumPy.
#include "integers.glsl"

bool op_logical_and(const bool a, const bool b) { return a && b; }
bool op_logical_or(const bool a, const bool b) { return a || b; }
bool op_logical_xor(const bool a, const bool b) { return a != b; }
bool op_logical_not(const bool x) { return !x; }

bool op_bitwise_and(const bool a, const bool b) { return a && b; }
bool op_bitwise_or(const bool a, const bool b) { return a || b; }
bool op_bitwise_xor(const bool a, const bool b) { return a != b; }
bool op_bitwise_invert(const bool x) { return !x; }

#define BITWISE(T)                                                                               \
    T op_bitwise_and(const T a, const T b) { return a & b; }                                     \
    T op_bitwise_or(const T a, const T b) { return a | b; }                                      \
    T op_bitwise_xor(const T a, const T b) { return a ^ b; }                                     \
    T op_bitwise_invert(const T x) { return ~x; }

BITWISE(int)
BITWISE(uint)
BITWISE(Int64)
BITWISE(Uint64)

int op_bitwise_left_shift(const int x, const int n) { return uint(n) < 32 ? x << n : 0; }
uint op_bitwise_left_shift(const uint x, const uint n) { return n < 32 ? x << n : 0; }
int op_bitwise_right_shift(const int x, const int n) { return x >> min(uint(n), 31); }
uint op_bitwise_right_shift(const uint x, const uint n) { return n < 32 ? x >> n : 0; }

Uint64 op_bitwise_left_shift(const Uint64 x, const Uint64 n) {
    return less64(n, Uint64(64, 0)) ? shift_left64(x, n.x) : Uint64(0);
}

Uint64 op_bitwise_right_shift(const Uint64 x, const Uint64 n) {
    return less64(n, Uint64(64, 0)) ? shift_right64(x, n.x) : Uint64(0);
}

Int64 op_bitwise_left_shift(const Int64 x, const Int64 n) {
    return Int64(op_bitwise_left_shift(Uint64(x), Uint64(n)));
}

Int64 op_bitwise_right_shift(const Int64 x, const Int64 n) {
    const int signs = x.y >> 31;
    return Int64(op_bitwise_right_shift(Uint64(x ^ signs), Uint64(n))) ^ signs;
}

uint op_bitwise_count(const Uint64 x) { return bitCount(x.x) + bitCount(x.y); }

uint trailing_zeros(const Uint64 x) { return x.x != 0 ? findLSB(x.x) : 32 + findLSB(x.y); }

// Stein's algorithm, which needs no division. Each turn takes at least one bit off.
Uint64 op_gcd(const Uint64 a, const Uint64 b) {
    if (a == Uint64(0) || b == Uint64(0)) return a | b;
    Uint64 odd = shift_right64(a, trailing_zeros(a)), rest = b;
    while (rest != Uint64(0)) {
        const Uint64 other = shift_right64(rest, trailing_zeros(rest));
        const bool is_less = less64(other, odd);
        rest = is_less ? subtract64(odd, other) : subtract64(other, odd);
        odd = is_less ? other : odd;
    }
    return shift_left64(odd, trailing_zeros(a | b));
}

void main() {}
