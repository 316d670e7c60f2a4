#version 450
#extension GL_GOOGLE_include_directive : require
// Powers. GLSL's pow is undefined for a base that is not positive, and loses as many bits as the
// result's exponent has.
#include "exponential.glsl"

// A number as the unevaluated sum of two floats, the larger first: about 44 significant bits.
#define Pair vec2

precise Pair pair_sum(const Pair a, const Pair b) {
    const float sum = a.x + b.x, b_part = sum - a.x;
    return Pair(sum, (a.x - (sum - b_part)) + (b.x - b_part) + (a.y + b.y));
}

precise Pair pair_product(const Pair a, const Pair b) {
    const float product = a.x * b.x;
    return Pair(product, fma(a.x, b.y, a.y * b.x) - residual(product, a.x, b.x));
}

// From the series of log(m) = 2 atanh(s), where s = (m - 1) / (m + 1).
precise Pair pair_log(const float x) {
    float exponent;
    const float m = split_exponent(x, sqrt(0.5), exponent);
    const Pair bottom = pair_sum(Pair(m, 0.0), Pair(1.0, 0.0));
    const float rough = (m - 1.0) / bottom.x;
    const Pair s = Pair(rough, (residual(m - 1.0, rough, bottom.x) - rough * bottom.y) / bottom.x);
    const Pair square = pair_product(s, s);
    const float z = square.x + square.y;
    const float far_tail = fma(fma(2.0 / 13.0, z, 2.0 / 11.0), z, 2.0 / 9.0);
    const float tail = fma(fma(far_tail, z, 2.0 / 7.0), z, 2.0 / 5.0);
    const Pair series = pair_sum(Pair(2.0 / 3.0, -1.9868215e-8), Pair(tail * z, 0.0));
    const Pair mantissa_part = pair_sum(2.0 * s, pair_product(pair_product(square, s), series));
    const Pair whole = pair_sum(Pair(exponent * LN_2_HIGH, 0.0), Pair(exponent * LN_2_LOW, 0.0));
    return pair_sum(whole, mantissa_part);
}

// For a positive, finite x.
precise float positive_power(const float x, const float y) {
    const Pair t = pair_product(pair_log(x), Pair(clamp(y, -1e30, 1e30), 0.0));
    if (abs(t.x) > 110.0) return t.x > 0.0 ? INFINITY : 0.0;
    const float n = roundEven(t.x * LOG2_E);
    const Pair r = pair_sum(Pair(fma(n, -LN_2_HIGH, t.x), 0.0), Pair(fma(n, -LN_2_LOW, t.y), 0.0));
    const Pair sum = pair_sum(Pair(1.0, exp_series(r.x) * r.x * r.x), Pair(r.x, r.y + r.y * r.x));
    return scaled(sum.x + sum.y, int(n));
}

precise float op_pow(const float x, const float y) {
    if (is_zero(y) || floatBitsToUint(x) == floatBitsToUint(1.0)) return 1.0;
    if (either_is_nan(x, y)) return NAN;
    const float base = magnitude(x);
    const bool is_whole = is_infinite(y) || floor(y) == y;
    const bool is_odd = is_whole && is_finite(y) && floor(0.5 * y) != 0.5 * y;
    float result = is_whole || !sign_bit(x) ? positive_power(base, y) : NAN;
    if (is_zero(x) || is_infinite(x)) {
        result = is_infinite(x) == sign_bit(y) ? 0.0 : INFINITY;
    }
    return is_odd ? copy_sign(result, x) : result;
}

void main() {}
