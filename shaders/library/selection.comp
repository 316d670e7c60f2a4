#version 450
#extension GL_GOOGLE_include_directive : require
// Functions whose result is one of their operands.
#include "floats.glsl"
#include "integers.glsl"

float op_maximum(const float a, const float b) { return keep_nan(a, keep_nan(b, max(a, b))); }
bool op_maximum(const bool a, const bool b) { return a || b; }
int op_maximum(const int a, const int b) { return max(a, b); }
uint op_maximum(const uint a, const uint b) { return max(a, b); }
Int64 op_maximum(const Int64 a, const Int64 b) { return less64(a, b) ? b : a; }
Uint64 op_maximum(const Uint64 a, const Uint64 b) { return less64(a, b) ? b : a; }

float op_minimum(const float a, const float b) { return keep_nan(a, keep_nan(b, min(a, b))); }
bool op_minimum(const bool a, const bool b) { return a && b; }
int op_minimum(const int a, const int b) { return min(a, b); }
uint op_minimum(const uint a, const uint b) { return min(a, b); }
Int64 op_minimum(const Int64 a, const Int64 b) { return less64(a, b) ? a : b; }
Uint64 op_minimum(const Uint64 a, const Uint64 b) { return less64(a, b) ? a : b; }

#define ANY_TYPE(T)                                                                              \
    T op_where(const bool condition, const T a, const T b) { return condition ? a : b; }         \
    T op_clip(const T x, const T low, const T high) { return op_minimum(op_maximum(x, low), high); }

ANY_TYPE(float)
ANY_TYPE(bool)
ANY_TYPE(int)
ANY_TYPE(uint)
ANY_TYPE(Int64)
ANY_TYPE(Uint64)

void main() {}
