#version 450
#extension GL_GOOGLE_include_directive : require
// Element-wise arithmetic. The linker picks an overload by the operands' types. Narrow integers
// are computed as int or uint, and float16 as float; the linker narrows the result.
#include "floats.glsl"
#include "integers.glsl"

precise float op_add(const float a, const float b) { return a + b; }
precise float op_subtract(const float a, const float b) { return a - b; }
precise float op_multiply(const float a, const float b) { return a * b; }
precise float op_square(const float x) { return x * x; }
float op_negative(const float x) { return negate(x); }
float op_divide(const float a, const float b) { return divide(a, b); }
float op_reciprocal(const float x) { return divide(1.0, x); }
float op_sqrt(const float x) { return square_root(x); }

bool op_add(const bool a, const bool b) { return a || b; }
bool op_multiply(const bool a, const bool b) { return a && b; }

#define ONE_WORD(T)                                                                              \
    T op_add(const T a, const T b) { return a + b; }                                             \
    T op_subtract(const T a, const T b) { return a - b; }                                        \
    T op_multiply(const T a, const T b) { return a * b; }                                        \
    T op_square(const T x) { return x * x; }                                                     \
    T op_negative(const T x) { return -x; }

#define TWO_WORDS(T)                                                                             \
    T op_add(const T a, const T b) { return T(add64(Uint64(a), Uint64(b))); }                    \
    T op_subtract(const T a, const T b) { return T(subtract64(Uint64(a), Uint64(b))); }          \
    T op_multiply(const T a, const T b) { return T(multiply64(Uint64(a), Uint64(b))); }          \
    T op_square(const T x) { return op_multiply(x, x); }                                         \
    T op_negative(const T x) { return T(negate64(Uint64(x))); }

ONE_WORD(int)
ONE_WORD(uint)
TWO_WORDS(Int64)
TWO_WORDS(Uint64)

void main() {}
