#version 450
#extension GL_GOOGLE_include_directive : require
// Smooth activations. They run in the epilogues of matrix products, so they do not branch.
#include "exponential.glsl"

// For x that is no NaN. It keeps its relative accuracy far below zero.
precise float logistic(const float x) {
    const float e = decay(x);
    return (sign_bit(x) ? e : 1.0) / (1.0 + e);
}

float op_sigmoid(const float x) { return keep_nan(x, logistic(x)); }
precise float op_silu(const float x) { return x * logistic(x); }
precise float op_softsign(const float x) { return divide(x, 1.0 + abs(x)); }

// The difference cancels near zero, so a minimax polynomial takes over there.
precise float op_tanhshrink(const float x) {
    const float z = x * x;
    float p = fma(fma(fma(4.210671e-4, z, -0.002511648), z, 0.008220378), z, -0.021660967);
    p = fma(fma(fma(p, z, 0.05393503), z, -0.13333131), z, 0.3333333);
    return z < 1.0 ? p * z * x : x - hyperbolic_tangent(x);
}

// log(1 + exp(x))
precise float soft_relu(const float x) { return keep_nan(x, max(x, 0.0) + log_one_plus(decay(x))); }

float op_logsigmoid(const float x) { return negate(soft_relu(-x)); }

precise float op_softplus(const float x, const float beta, const float threshold) {
    const float z = x * beta;
    return z > threshold ? x : divide(soft_relu(z), beta);
}

// tanh(softplus(x)) is n / (n + 2), where n = exp(x) * (exp(x) + 2).
precise float op_mish(const float x) {
    const float e = shifted_exp(min(x, 20.0), 0), n = e * (e + 2.0);
    return x * (n / (n + 2.0));
}

// ELU, SELU and CELU.
precise float op_elu(const float x, const float gain, const float depth, const float rate) {
    const float z = x * rate;
    const float curve = z > 80.0 ? shifted_exp(z, 0) : bounded_expm1(z);
    return keep_nan(x, x > 0.0 ? x * gain : curve * depth);
}

// (1 + tanh(z)) / 2 is logistic(2 z), which does not cancel.
precise float op_gelu_tanh(const float x) {
    const float slope = 1.5957691216057308; // 2 sqrt(2 / pi)
    return x * logistic(x * fma(x * x, 0.044715 * slope, slope));
}

void main() {}
