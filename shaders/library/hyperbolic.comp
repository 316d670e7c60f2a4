#version 450
#extension GL_GOOGLE_include_directive : require
// Hyperbolic functions and their inverses.
#include "exponential.glsl"

// From here on, 1 is lost beside x * x.
const float LARGE = 8192.0;

float op_tanh(const float x) { return hyperbolic_tangent(x); }

precise float op_sinh(const float x) {
    const float a = abs(x), t = bounded_expm1(min(a, 10.0));
    return keep_nan(x, copy_sign(a < 10.0 ? 0.5 * (t + t / (t + 1.0)) : shifted_exp(a, -1), x));
}

precise float op_cosh(const float x) {
    const float half_exp = shifted_exp(abs(x), -1);
    return keep_nan(x, half_exp + 0.25 / min(half_exp, 1e30));
}

precise float op_asinh(const float x) {
    const float a = magnitude(x);
    const float excess = a > LARGE ? a : a + a * a / (1.0 + square_root(fma(a, a, 1.0)));
    return keep_nan(x, copy_sign(a > LARGE ? logarithm(a) + LN_2 : log_one_plus(excess), x));
}

precise float op_acosh(const float x) {
    const float t = x - 1.0;
    if (is_nan(x) || x < 1.0) return NAN;
    return x > LARGE ? logarithm(x) + LN_2 : log_one_plus(t + square_root(fma(t, t, t + t)));
}

precise float op_atanh(const float x) {
    const float a = magnitude(x);
    if (is_nan(x) || a > 1.0) return NAN;
    return copy_sign(0.5 * log_one_plus(divide(a + a, 1.0 - a)), x);
}

void main() {}
