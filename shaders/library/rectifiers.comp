#version 450
#extension GL_GOOGLE_include_directive : require
// Activations that are made of straight lines, or of their products. NaN passes through each.
#include "floats.glsl"

float op_relu(const float x) { return keep_nan(x, max(x, 0.0)); }
precise float op_leaky_relu(const float x, const float slope) { return x > 0.0 ? x : x * slope; }
precise float op_hardswish(const float x) { return x * (clamp(x + 3.0, 0.0, 6.0) * (1.0 / 6.0)); }

precise float op_hardsigmoid(const float x) {
    return keep_nan(x, clamp(x + 3.0, 0.0, 6.0) * (1.0 / 6.0));
}

float op_hardshrink(const float x, const float width) {
    return keep_nan(x, abs(x) > width ? x : 0.0);
}

precise float op_softshrink(const float x, const float width) {
    return keep_nan(x, abs(x) > width ? x - copy_sign(width, x) : 0.0);
}

void main() {}
