#version 450
#extension GL_GOOGLE_include_directive : require
// Conversions between the types that values are computed in.
#include "common.glsl"

Uint64 negated(const Uint64 x) { return Uint64(-x.x, ~x.y + uint(x.x == 0)); }

bool to_bool(const bool x) { return x; }
bool to_bool(const int x) { return x != 0; }
bool to_bool(const uint x) { return x != 0; }
bool to_bool(const float x) { return (floatBitsToUint(x) & ~SIGN_BIT) != 0; }
bool to_bool(const Int64 x) { return x != Int64(0); }
bool to_bool(const Uint64 x) { return x != Uint64(0); }

Uint64 to_uint64(const bool x) { return Uint64(x, 0); }
Uint64 to_uint64(const int x) { return Uint64(x, x >> 31); }
Uint64 to_uint64(const uint x) { return Uint64(x, 0); }
Uint64 to_uint64(const Int64 x) { return Uint64(x); }
Uint64 to_uint64(const Uint64 x) { return x; }

// Truncates. What does not fit is unspecified in NumPy; here it wraps up to 2**64, then gives 0.
Uint64 to_uint64(const float x) {
    const uint bits = floatBitsToUint(x);
    const uint mantissa = bits & 0x7fffff | 0x800000;
    const int shift = int(bits >> 23 & 0xff) - 150;
    Uint64 magnitude = Uint64(0);
    if (shift <= 0) magnitude.x = mantissa >> min(-shift, 31);
    else if (shift < 32) magnitude = Uint64(mantissa << shift, mantissa >> (32 - shift));
    else if (shift < 64) magnitude.y = mantissa << (shift - 32);
    return bits >= SIGN_BIT ? negated(magnitude) : magnitude;
}

#define THROUGH_UINT64(T)                                                                        \
    Int64 to_int64(const T x) { return Int64(to_uint64(x)); }                                    \
    uint to_uint(const T x) { return to_uint64(x).x; }                                           \
    int to_int(const T x) { return int(to_uint64(x).x); }

THROUGH_UINT64(bool)
THROUGH_UINT64(int)
THROUGH_UINT64(uint)
THROUGH_UINT64(float)
THROUGH_UINT64(Int64)
THROUGH_UINT64(Uint64)

float to_float(const bool x) { return float(x); }
float to_float(const int x) { return float(x); }
float to_float(const uint x) { return float(x); }
float to_float(const float x) { return x; }

// Keeps the top 32 bits, with the lowest set if any were dropped, so that it rounds only once.
float to_float(const Uint64 x) {
    if (x.y == 0) return float(x.x);
    const uint spare = 31 - findMSB(x.y);
    const uint top = x.y << spare | (x.x >> 1) >> (31 - spare);
    return float(top | uint(x.x << spare != 0)) * uintBitsToFloat((127 + 32 - spare) << 23);
}

float to_float(const Int64 x) {
    return x.y < 0 ? -to_float(negated(Uint64(x))) : to_float(Uint64(x));
}

void main() {}
