#version 450
#extension GL_GOOGLE_include_directive : require
// Inverse trigonometric functions, and the hypotenuse. The polynomials are minimax fits.
#include "floats.glsl"

// What HALF_PI lacks, as a float.
const float HALF_PI_LOW = -4.371139e-8;

// quarters * pi / 2 - angle
precise float from_quarters(const float quarters, const float angle) {
    return fma(quarters, HALF_PI, fma(quarters, HALF_PI_LOW, -angle));
}

// For t in [0, 1].
precise float small_atan(const float t) {
    const float z = t * t;
    float p = fma(fma(fma(0.002975537, z, -0.016585084), z, 0.04356009), z, -0.07581154);
    p = fma(fma(fma(fma(p, z, 0.10679223), z, -0.14214285), z, 0.19994147), z, -0.33333167);
    return fma(p, z * t, t);
}

precise float op_atan2(const float y, const float x) {
    const float a = magnitude(y), b = magnitude(x);
    float angle = small_atan(a == 0.0 ? 0.0 : a == b ? 1.0 : divide(min(a, b), max(a, b)));
    if (a > b) angle = from_quarters(1.0, flip_sign(angle, x));
    else if (sign_bit(x)) angle = from_quarters(2.0, angle);
    return either_is_nan(x, y) ? NAN : copy_sign(angle, y);
}

float op_atan(const float x) { return op_atan2(x, 1.0); }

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

// The operands are scaled so that their squares neither overflow nor vanish.
precise float op_hypot(const float x, const float y) {
    if (is_infinite(x) || is_infinite(y)) return INFINITY;
    const int n = clamp((floatBitsToInt(magnitude(max(abs(x), abs(y)))) >> 23) - 127, -126, 126);
    const float a = x * power_of_two(-n), b = y * power_of_two(-n);
    return square_root(fma(a, a, b * b)) * power_of_two(n);
}

void main() {}
