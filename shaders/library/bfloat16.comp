#version 450
#extension GL_GOOGLE_include_directive : require
// Conversions between float and the bits of a bfloat16, which are its upper half.
#include "common.glsl"

// To nearest even. The carry makes an overflow infinity, but would do the same to some NaNs.
uint encode_bfloat16(const float value) {
    const uint bits = floatBitsToUint(value);
    const bool is_nan = (bits & ~SIGN_BIT) > INFINITY_BITS;
    return (is_nan ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

float decode_bfloat16(const uint bits) { return uintBitsToFloat(bits << 16); }

void main() {}
