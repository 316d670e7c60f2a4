// Constants and tests that every shader may use.
#ifndef COMMON_GLSL
#define COMMON_GLSL

#extension GL_EXT_control_flow_attributes : require

const uint SIGN_BIT = 0x80000000u;
const uint INFINITY_BITS = 0x7f800000u;
const float LARGEST_FLOAT = 3.402823466e38;
const float LOG2_E = 1.4426950408889634;
const float LN_2 = 0.6931471805599453;

#define INFINITY uintBitsToFloat(INFINITY_BITS)
#define NAN uintBitsToFloat(0x7fc00000u)

// A 64-bit integer is two words, the low one first. The vector's type gives its signedness.
#define Int64 ivec2
#define Uint64 uvec2

// A driver may assume that no NaN or infinity occurs, so these tests look at the bits.
bool is_nan(const float x) { return (floatBitsToUint(x) & ~SIGN_BIT) > INFINITY_BITS; }
bool is_infinite(const float x) { return (floatBitsToUint(x) & ~SIGN_BIT) == INFINITY_BITS; }
bool is_finite(const float x) { return (floatBitsToUint(x) & ~SIGN_BIT) < INFINITY_BITS; }
bool is_minus_infinity(const float x) { return floatBitsToUint(x) == (SIGN_BIT | INFINITY_BITS); }

#endif
