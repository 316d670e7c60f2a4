#ifndef HYPERBOLIC_GLSL
#define HYPERBOLIC_GLSL

#include "exponential.glsl"

// From here on, 1 is lost beside x * x.
const float LARGE = 8192.0;

precise float hyperbolic_sine(const float x) {
    const float a = abs(x), t = bounded_expm1(min(a, 10.0));
    return keep_nan(x, copy_sign(a < 10.0 ? 0.5 * (t + t / (t + 1.0)) : shifted_exp(a, -1), x));
}

precise float hyperbolic_cosine(const float x) {
    const float half_exp = shifted_exp(abs(x), -1);
    return keep_nan(x, half_exp + 0.25 / min(half_exp, 1e30));
}

precise float inverse_sinh(const float x) {
    const float a = magnitude(x);
    const float excess = a > LARGE ? a : a + a * a / (1.0 + square_root(fma(a, a, 1.0)));
    return keep_nan(x, copy_sign(a > LARGE ? logarithm(a) + LN_2 : log_one_plus(excess), x));
}

#endif
