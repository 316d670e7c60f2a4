#version 450
#extension GL_GOOGLE_include_directive : require
// Signs, and tests of what kind of number a float is.
#include "floats.glsl"
#include "integers.glsl"

float op_abs(const float x) { return magnitude(x); }
bool op_abs(const bool x) { return x; }
int op_abs(const int x) { return x < 0 ? -x : x; }
uint op_abs(const uint x) { return x; }
Int64 op_abs(const Int64 x) { return Int64(magnitude64(x)); }
Uint64 op_abs(const Uint64 x) { return x; }

float op_sign(const float x) { return keep_nan(x, is_zero(x) ? 0.0 : copy_sign(1.0, x)); }
int op_sign(const int x) { return sign(x); }
uint op_sign(const uint x) { return uint(x != 0); }
Int64 op_sign(const Int64 x) { return x.y < 0 ? Int64(-1) : Int64(x != Int64(0), 0); }
Uint64 op_sign(const Uint64 x) { return Uint64(x != Uint64(0), 0); }

float op_copysign(const float a, const float b) { return copy_sign(a, b); }
bool op_signbit(const float x) { return sign_bit(x); }
bool op_isnan(const float x) { return is_nan(x); }
bool op_isinf(const float x) { return is_infinite(x); }
bool op_isfinite(const float x) { return is_finite(x); }

// On the bits of floats of either width, so that subnormals take part.
uint op_nextafter(const uint from, const uint to, const uint sign, const uint infinity) {
    const uint size = from & ~sign, target = to & ~sign;
    if (max(size, target) > infinity) return sign - 1;
    if (from == to || (size | target) == 0) return to;
    if (size == 0) return to & sign | 1;
    return ((from ^ to) & sign) == 0 && size < target ? from + 1 : from - 1;
}

void main() {}
