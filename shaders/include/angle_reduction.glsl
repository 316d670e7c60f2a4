// Angles of any size, brought into the range of `sine`.
#ifndef ANGLE_REDUCTION_GLSL
#define ANGLE_REDUCTION_GLSL

#include "integers.glsl"
#include "sine.glsl"

// 96 bits of 2 / pi, highest word first. Bit 32 is the first after the point.
uvec3 two_over_pi(const uint first_bit) {
    uvec4 words = uvec4(0, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u);
    words = first_bit >= 32 ? uvec4(words.yzw, 0xf534ddc0u) : words;
    words = first_bit >= 64 ? uvec4(words.yzw, 0xdb629599u) : words;
    words = first_bit >= 96 ? uvec4(words.yzw, 0x3c439041u) : words;
    words = first_bit >= 128 ? uvec4(words.yzw, 0xfe5163abu) : words;
    return words.xyz << first_bit % 32 | words.yzw >> 1 >> (31 - first_bit % 32);
}

// |x| = quadrant * pi / 2 + the result, modulo 2 pi (Payne and Hanek). The mantissa is multiplied
// by only those bits of 2 / pi that add no whole turns, which leaves 62 bits after the point.
precise float reduce_angle(const float x, out uint quadrant) {
    quadrant = 0;
    if (abs(x) < HALF_PI / 2.0) return magnitude(x);
    const uint bits = floatBitsToUint(magnitude(x)), mantissa = bits & 0x7fffff | 0x800000;
    const uvec3 factor = two_over_pi((bits >> 23) - 120);
    const Uint64 outer = Uint64(full_product(mantissa, factor.z).y, mantissa * factor.x);
    const Uint64 quarters = add64(full_product(mantissa, factor.y), outer);
    quadrant = (quarters.y + (1 << 29)) >> 30;
    const Int64 rest = Int64(quarters.x, quarters.y - (quadrant << 30));
    const float angle = nearest_float(magnitude64(rest)) * (HALF_PI * power_of_two(-62));
    return rest.y < 0 ? -angle : angle;
}

#endif
