#version 450
#extension GL_GOOGLE_include_directive : require
// Unsigned keys that compare as their values sort: NaN is the largest, and -0.0 equals 0.0.
#include "complex.glsl"

uint ascending_key(const bool x) { return uint(x); }
uint ascending_key(const uint x) { return x; }
uint ascending_key(const int x) { return uint(x) ^ SIGN_BIT; }
Uint64 ascending_key(const Uint64 x) { return x; }
Uint64 ascending_key(const Int64 x) { return Uint64(x) ^ Uint64(0, SIGN_BIT); }

uint ascending_key(const float x) {
    const uint bits = floatBitsToUint(x);
    return is_nan(x) ? ~0u : bits >= SIGN_BIT ? -bits : bits | SIGN_BIT;
}

// By real and then imaginary parts. As in NumPy, an imaginary NaN comes after every number.
Uint64 ascending_key(const Complex z) {
    const uint real = ascending_key(z.x);
    return is_nan(z.y) && !is_nan(z.x) ? Uint64(real, ~0u - 1) : Uint64(ascending_key(z.y), real);
}

// `smallness_key` is for argmin, where a NaN wins too.
#define REVERSED(Key, T)                                                                         \
    Key descending_key(const T x) { return ~ascending_key(x); }                                  \
    Key smallness_key(const T x) { return ~ascending_key(x); }

REVERSED(uint, bool)
REVERSED(uint, uint)
REVERSED(uint, int)
REVERSED(Uint64, Uint64)
REVERSED(Uint64, Int64)

Uint64 descending_key(const Complex z) { return ~ascending_key(z); }
uint descending_key(const float x) { return ~ascending_key(x); }
uint smallness_key(const float x) { return is_nan(x) ? ~0u : ~ascending_key(x); }

// Of two candidates, each a position and then a key: the larger key, or else the earlier position.
uvec2 first_largest(const uvec2 a, const uvec2 b) {
    return mix(a, b, bvec2(b.y == a.y ? b.x < a.x : b.y > a.y));
}

uvec3 first_largest(const uvec3 a, const uvec3 b) {
    return mix(a, b, bvec3(b.z != a.z ? b.z > a.z : b.y != a.y ? b.y > a.y : b.x < a.x));
}

void main() {}
