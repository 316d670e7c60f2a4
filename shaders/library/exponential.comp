#version 450
#extension GL_GOOGLE_include_directive : require
// Exponentials and logarithms.
#include "exponential.glsl"

const float LOG10_2_HIGH = 0.301025390625, LOG10_2_LOW = 4.605038981195214e-6;

float op_exp(const float x) { return exponential(x); }
float op_log(const float x) { return logarithm(x); }
float op_log1p(const float x) { return log_one_plus(x); }

float op_expm1(const float x) {
    return keep_nan(x, copy_sign(x > 80.0 ? shifted_exp(x, 0) : bounded_expm1(x), x));
}

precise float op_log2(const float x) {
    float exponent;
    const float rest = mantissa_log(x, exponent);
    return with_log_limits(x, fma(rest, LOG2_E, exponent));
}

precise float op_log10(const float x) {
    float exponent;
    const float rest = mantissa_log(x, exponent);
    const float small_part = fma(rest, LOG10_E, exponent * LOG10_2_LOW);
    return with_log_limits(x, fma(exponent, LOG10_2_HIGH, small_part));
}

precise float op_logaddexp(const float a, const float b) {
    const float larger = max(a, b);
    if (either_is_nan(a, b)) return NAN;
    return is_infinite(larger) ? larger : larger + log_one_plus(decay(a - b));
}

void main() {}
