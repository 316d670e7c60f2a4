// Exponentials and logarithms. Vulkan lets GLSL's own exp be 180 ULP off, and bounds only the
// absolute error of its log near 1. The polynomials are minimax fits.
#ifndef EXPONENTIAL_GLSL
#define EXPONENTIAL_GLSL

#include "floats.glsl"

const float LOG10_E = 0.4342944819032518;
// The first part is short, so that its product with an exponent is exact.
const float LN_2_HIGH = 0.693145751953125, LN_2_LOW = 1.4286068203094172e-6;
// Adding this rounds a small float to a whole number, and leaves that in the low bits.
const float ROUNDER = 12582912.0;

// x = n * ln(2) + rest, where |rest| is at most about ln(2) / 2.
precise float reduce_by_ln_2(const float x, out int n) {
    const float rounded = fma(x, LOG2_E, ROUNDER), whole = rounded - ROUNDER;
    n = floatBitsToInt(rounded) - floatBitsToInt(ROUNDER);
    return fma(whole, -LN_2_LOW, fma(whole, -LN_2_HIGH, x));
}

// (exp(r) - 1 - r) / r**2 for a reduced r.
precise float exp_series(const float r) {
    return fma(fma(fma(fma(0.0013940668, r, 0.008366589), r, 0.041666403), r, 0.16666543), r, 0.5);
}

precise float reduced_expm1(const float r) { return fma(exp_series(r), r * r, r); }

// exp(x) * 2**shift, for x that is no NaN.
precise float shifted_exp(const float x, const int shift) {
    int n;
    const float rest = reduce_by_ln_2(clamp(x, -110.0, 110.0), n);
    return scaled(reduced_expm1(rest) + 1.0, n + shift);
}

float exponential(const float x) { return keep_nan(x, shifted_exp(x, 0)); }

// exp(-|x|), for x that is no NaN. It cannot overflow, so it is cheaper.
precise float decay(const float x) {
    int n;
    const float rest = reduce_by_ln_2(max(-abs(x), -88.0), n);
    return (reduced_expm1(rest) + 1.0) * power_of_two(n);
}

// exp(x) - 1, for x up to 88 that is no NaN.
precise float bounded_expm1(const float x) {
    int n;
    const float rest = reduce_by_ln_2(max(x, -20.0), n), scale = power_of_two(n);
    return fma(reduced_expm1(rest), scale, scale - 1.0);
}

precise float hyperbolic_tangent(const float x) {
    const float t = bounded_expm1(-2.0 * abs(x));
    return keep_nan(x, copy_sign(t / (t + 2.0), x));
}

// x = 2**exponent * mantissa, with the mantissa in [least, 2 * least). x is positive.
float split_exponent(const float x, const float least, out float exponent) {
    const int bits = normalized_bits(x), n = (bits - floatBitsToInt(least)) >> 23;
    exponent = float(n);
    return intBitsToFloat(bits - (n << 23));
}

// log(x) = exponent * ln(2) + the result.
precise float mantissa_log(const float x, out float exponent) {
    const float f = split_exponent(x, 2.0 / 3.0, exponent) - 1.0;
    float p = fma(fma(fma(-0.13192117, f, 0.13961747), f, -0.12115017), f, 0.14011076);
    p = fma(fma(fma(fma(p, f, -0.16685474), f, 0.20010033), f, -0.24999689), f, 0.33333224);
    return fma(fma(p, f, -0.5), f * f, f);
}

// `result` where x is positive and finite, and elsewhere what a logarithm of any base gives.
float with_log_limits(const float x, const float result) {
    const uint bits = floatBitsToUint(x);
    const float limit = is_zero(x) ? -INFINITY : bits == INFINITY_BITS ? x : NAN;
    return bits - 1 < INFINITY_BITS - 1 ? result : limit;
}

precise float logarithm(const float x) {
    float exponent;
    const float rest = mantissa_log(x, exponent);
    return with_log_limits(x, fma(exponent, LN_2_HIGH, fma(exponent, LN_2_LOW, rest)));
}

// log(1 + x), corrected to first order for the rounding of the sum.
precise float log_one_plus(const float x) {
    const float sum = 1.0 + x;
    const float correction = sum > 0.0 && sum < 1e7 ? (x - (sum - 1.0)) / sum : 0.0;
    return copy_sign(logarithm(sum) + correction, x);
}

#endif
