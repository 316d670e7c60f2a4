#version 450
#extension GL_GOOGLE_include_directive : require
// Conversions between the types that values are computed in.
#include "complex.glsl"
#include "integers.glsl"

bool to_bool(const bool x) { return x; }
bool to_bool(const int x) { return x != 0; }
bool to_bool(const uint x) { return x != 0; }
bool to_bool(const float x) { return !is_zero(x); }
bool to_bool(const Complex z) { return !is_zero(z); }
bool to_bool(const Int64 x) { return x != Int64(0); }
bool to_bool(const Uint64 x) { return x != Uint64(0); }

Uint64 to_uint64(const bool x) { return Uint64(x, 0); }
Uint64 to_uint64(const int x) { return Uint64(x, x >> 31); }
Uint64 to_uint64(const uint x) { return Uint64(x, 0); }
Uint64 to_uint64(const Int64 x) { return Uint64(x); }
Uint64 to_uint64(const Uint64 x) { return x; }

// Truncates. What does not fit is unspecified in NumPy; here it wraps, and NaN gives 0.
Uint64 to_uint64(const float x) { return sign_bit(x) ? negate64(truncate64(x)) : truncate64(x); }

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
float to_float(const uint x) { return nearest_float(x); }
float to_float(const float x) { return x; }
float to_float(const Uint64 x) { return nearest_float(x); }
float to_float(const Int64 x) { return copy_sign(nearest_float(magnitude64(x)), float(x.y)); }

Complex to_complex64(const bool x) { return Complex(to_float(x), 0); }
Complex to_complex64(const int x) { return Complex(to_float(x), 0); }
Complex to_complex64(const uint x) { return Complex(to_float(x), 0); }
Complex to_complex64(const float x) { return Complex(to_float(x), 0); }
Complex to_complex64(const Int64 x) { return Complex(to_float(x), 0); }
Complex to_complex64(const Uint64 x) { return Complex(to_float(x), 0); }

void main() {}
