// The angle and the length of a point. The polynomial is a minimax fit.
#ifndef POLAR_GLSL
#define POLAR_GLSL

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

precise float angle_of(const float y, const float x) {
    const float a = magnitude(y), b = magnitude(x);
    float angle = small_atan(a == 0.0 ? 0.0 : a == b ? 1.0 : divide(min(a, b), max(a, b)));
    if (a > b) angle = from_quarters(1.0, flip_sign(angle, x));
    else if (sign_bit(x)) angle = from_quarters(2.0, angle);
    return either_is_nan(x, y) ? NAN : copy_sign(angle, y);
}

// The operands are scaled so that their squares neither overflow nor vanish.
precise float hypotenuse(const float x, const float y) {
    if (is_infinite(x) || is_infinite(y)) return INFINITY;
    const int n = clamp((floatBitsToInt(magnitude(max(abs(x), abs(y)))) >> 23) - 127, -126, 126);
    const float a = x * power_of_two(-n), b = y * power_of_two(-n);
    return square_root(fma(a, a, b * b)) * power_of_two(n);
}

#endif
