#version 450
#extension GL_GOOGLE_include_directive : require
// Hyperbolic functions and their inverses.
#include "hyperbolic.glsl"

float op_sinh(const float x) { return hyperbolic_sine(x); }
float op_cosh(const float x) { return hyperbolic_cosine(x); }
float op_tanh(const float x) { return hyperbolic_tangent(x); }
float op_asinh(const float x) { return inverse_sinh(x); }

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
