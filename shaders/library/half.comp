#version 450
#extension GL_GOOGLE_include_directive : require
// Conversions between float and the bits of a float16: to nearest even, overflowing to infinity.
#ifdef NATIVE_HALF
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#endif
#include "common.glsl"

#ifdef NATIVE_HALF

// The linker declares the rounding mode.
uint encode_halves(const float low, const float high) { return packFloat2x16(f16vec2(low, high)); }
uint encode_half(const float value) { return encode_halves(value, 0.0); }
float decode_half(const uint bits) { return float(unpackFloat2x16(bits).x); }

#else

// packHalf2x16 may round either way, flush subnormals, and turn an overflow into NaN.
const uint EXPONENT_SHIFT = (127 - 15) << 23;
const float SUBNORMAL_STEPS = 16777216.0; // 2**24: a subnormal float16 counts units of 2**-24

uint encode_half(const float value) {
    const uint magnitude = floatBitsToUint(value) & ~SIGN_BIT;
    const uint nearest_even = magnitude + 0xfff + (magnitude >> 13 & 1);
    uint bits = min((nearest_even - EXPONENT_SHIFT) >> 13, 0x7c00);
    if (magnitude < EXPONENT_SHIFT + (1 << 23)) {
        bits = uint(roundEven(uintBitsToFloat(magnitude) * SUBNORMAL_STEPS));
    }
    if (magnitude > INFINITY_BITS) bits = 0x7e00;
    return bits | (floatBitsToUint(value) >> 16 & 0x8000);
}

uint encode_halves(const float low, const float high) {
    return encode_half(low) | encode_half(high) << 16;
}

float decode_half(const uint bits) {
    const uint magnitude = bits & 0x7fff;
    uint widened = (magnitude << 13) + EXPONENT_SHIFT;
    if (magnitude < 0x400) widened = floatBitsToUint(float(magnitude) * (1.0 / SUBNORMAL_STEPS));
    if (magnitude >= 0x7c00) widened |= INFINITY_BITS;
    return uintBitsToFloat(widened | (bits & 0x8000) << 16);
}

#endif

void main() {}
