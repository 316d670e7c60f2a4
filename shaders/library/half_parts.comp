#version 450
#extension GL_GOOGLE_include_directive : require
// Splitting float32 operands into two float16 parts, for `precision="high"`.
#include "common.glsl"

// A row is scaled by 2**shift, which puts its largest value just under float16's largest.
int op_half_shift(const float largest) {
    return 14 - (int(floatBitsToUint(largest) >> 23 & 0xff) - 127);
}

float power_of_two(const int exponent) { return intBitsToFloat((exponent + 127) << 23); }

// x * 2**shift in three steps, because the factor itself may not fit a float.
float op_scale_by(const float x, const int shift) {
    const int third = shift / 3;
    precise const float scaled =
        x * power_of_two(third) * power_of_two(third) * power_of_two(shift - 2 * third);
    return scaled;
}

float op_finite_magnitude(const float x) { return is_finite(x) ? abs(x) : 0; }

// The three products are low * high, high * low and high * high; `low_in` says which of them takes
// this operand's low part. Infinities and NaN join only the last, where they act as in float32.
float op_half_part(const float x, const int product, const int low_in) {
    if (!is_finite(x)) return product == 2 ? x : 0;
    const float high = uintBitsToFloat(floatBitsToUint(x) + 0x1000 & 0xffffe000);
    precise const float low = x - high;
    return product == low_in ? low : high;
}

void main() {}
