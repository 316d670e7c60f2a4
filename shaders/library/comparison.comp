#version 450
#extension GL_GOOGLE_include_directive : require
// Comparisons. A driver may assume that no NaN occurs, so the float ones test for it themselves.
#include "floats.glsl"
#include "integers.glsl"

bool op_equal(const float a, const float b) { return !either_is_nan(a, b) && a == b; }
bool op_less(const float a, const float b) { return !either_is_nan(a, b) && a < b; }
bool op_less_equal(const float a, const float b) { return !either_is_nan(a, b) && a <= b; }
bool op_not_equal(const float a, const float b) { return !op_equal(a, b); }
bool op_greater(const float a, const float b) { return op_less(b, a); }
bool op_greater_equal(const float a, const float b) { return op_less_equal(b, a); }

bool op_less(const bool a, const bool b) { return !a && b; }
bool op_less(const int a, const int b) { return a < b; }
bool op_less(const uint a, const uint b) { return a < b; }
bool op_less(const Int64 a, const Int64 b) { return less64(a, b); }
bool op_less(const Uint64 a, const Uint64 b) { return less64(a, b); }
bool op_less(const Int64 a, const Uint64 b) { return a.y < 0 || less64(Uint64(a), b); }
bool op_less(const Uint64 a, const Int64 b) { return b.y >= 0 && less64(a, Uint64(b)); }

#define TOTALLY_ORDERED(A, B, EQUAL)                                                             \
    bool op_equal(const A a, const B b) { return EQUAL; }                                        \
    bool op_not_equal(const A a, const B b) { return !op_equal(a, b); }                          \
    bool op_less_equal(const A a, const B b) { return !op_less(b, a); }                          \
    bool op_greater(const A a, const B b) { return op_less(b, a); }                              \
    bool op_greater_equal(const A a, const B b) { return !op_less(a, b); }

TOTALLY_ORDERED(bool, bool, a == b)
TOTALLY_ORDERED(int, int, a == b)
TOTALLY_ORDERED(uint, uint, a == b)
TOTALLY_ORDERED(Int64, Int64, a == b)
TOTALLY_ORDERED(Uint64, Uint64, a == b)
TOTALLY_ORDERED(Int64, Uint64, a.y >= 0 && Uint64(a) == b)
TOTALLY_ORDERED(Uint64, Int64, b.y >= 0 && a == Uint64(b))

void main() {}
