#version 450
#extension GL_GOOGLE_include_directive : require
// Inverse trigonometric functions, and the hypotenuse. The polynomial is a minimax fit.
#include "polar.glsl"

float op_atan2(const float y, const float x) { return angle_of(y, x); }
float op_atan(const float x) { return angle_of(x, 1.0); }
float op_hypot(const float x, const float y) { return hypotenuse(x, y); }

// asin(a) up to a = 0.5, and acos(a) / 2 from there to 1.
precise float folded_asin(const float a) {
    const float z = a > 0.5 ? fma(a, -0.5, 0.5) : a * a, s = a > 0.5 ? square_root(z) : a;
    const float p = fma(fma(fma(0.042210512, z, 0.024152815), z, 0.04547591), z, 0.07495253);
    return fma(fma(p, z, 0.16666754), z * s, s);
}

precise float op_asin(const float x) {
    const float a = magnitude(x), angle = folded_asin(a);
    return copy_sign(a > 0.5 ? from_quarters(1.0, 2.0 * angle) : angle, x);
}

precise float op_acos(const float x) {
    const float a = magnitude(x), angle = folded_asin(a);
    if (a > 0.5) return sign_bit(x) ? from_quarters(2.0, 2.0 * angle) : 2.0 * angle;
    return from_quarters(1.0, flip_sign(angle, x));
}

void main() {}
