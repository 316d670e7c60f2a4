// 64-bit integer arithmetic on pairs of words. It wraps, so it serves both signednesses.
#ifndef INTEGERS_GLSL
#define INTEGERS_GLSL

#include "common.glsl"

Uint64 add64(const Uint64 a, const Uint64 b) {
    const uint low = a.x + b.x;
    return Uint64(low, a.y + b.y + uint(low < a.x));
}

Uint64 subtract64(const Uint64 a, const Uint64 b) {
    return Uint64(a.x - b.x, a.y - b.y - uint(a.x < b.x));
}

Uint64 negate64(const Uint64 x) { return subtract64(Uint64(0), x); }
Uint64 magnitude64(const Int64 x) { return x.y < 0 ? negate64(Uint64(x)) : Uint64(x); }

Uint64 full_product(const uint a, const uint b) {
    uint high, low;
    umulExtended(a, b, high, low);
    return Uint64(low, high);
}

Uint64 multiply64(const Uint64 a, const Uint64 b) {
    return full_product(a.x, b.x) + Uint64(0, a.x * b.y + a.y * b.x);
}

bool less64(const Uint64 a, const Uint64 b) { return a.y == b.y ? a.x < b.x : a.y < b.y; }
bool less64(const Int64 a, const Int64 b) { return a.y == b.y ? uint(a.x) < uint(b.x) : a.y < b.y; }

// For counts below 64. A word is never shifted by 32 or more, which is undefined.
Uint64 shift_left64(const Uint64 x, const uint count) {
    const uint n = count & 31;
    return count < 32 ? Uint64(x.x << n, x.y << n | x.x >> 1 >> (31 - n)) : Uint64(0, x.x << n);
}

Uint64 shift_right64(const Uint64 x, const uint count) {
    const uint n = count & 31;
    return count < 32 ? Uint64(x.x >> n | x.y << 1 << (31 - n), x.y >> n) : Uint64(x.y >> n, 0);
}

// The whole part of |x|, modulo 2**64. NaN and the infinities give 0.
Uint64 truncate64(const float x) {
    const uint bits = floatBitsToUint(x);
    const uint mantissa = bits & 0x7fffff | 0x800000;
    const int shift = int(bits >> 23 & 0xff) - 150;
    if (shift <= 0) return Uint64(mantissa >> min(-shift, 31), 0);
    return shift < 64 ? shift_left64(Uint64(mantissa, 0), shift) : Uint64(0);
}

// Some drivers round twice from 2**31 on. Here only the sum rounds.
precise float nearest_float(const uint x) { return float(x >> 16) * 65536.0 + float(x & 0xffff); }

// Keeps the top 32 bits, with the lowest set if any were dropped, so that it rounds only once.
precise float nearest_float(const Uint64 x) {
    if (x.y == 0) return nearest_float(x.x);
    const uint spare = 31 - findMSB(x.y);
    const Uint64 top = shift_left64(x, spare);
    return nearest_float(top.y | uint(top.x != 0)) * uintBitsToFloat((127 + 32 - spare) << 23);
}

#endif
