#version 450
#extension GL_GOOGLE_include_directive : require
// Arithmetic and tests of complex numbers. What has no overload for them refuses them.
#include "complex.glsl"
#include "polar.glsl"

Complex op_complex(const float real, const float imaginary) { return Complex(real, imaginary); }
float op_real(const Complex z) { return z.x; }
float op_imag(const Complex z) { return z.y; }
Complex op_conj(const Complex z) { return conjugate(z); }

precise Complex op_add(const Complex a, const Complex b) { return a + b; }
precise Complex op_subtract(const Complex a, const Complex b) { return a - b; }
Complex op_negative(const Complex z) { return Complex(negate(z.x), negate(z.y)); }
Complex op_multiply(const Complex a, const Complex b) { return multiply(a, b); }
Complex op_square(const Complex z) { return multiply(z, z); }
Complex op_divide(const Complex a, const Complex b) { return divide(a, b); }
Complex op_divide(const Complex a, const float b) { return divide(a, b); }
Complex op_reciprocal(const Complex z) { return divide(Complex(1, 0), z); }

Complex op_round(const Complex z) {
    return Complex(copy_sign(roundEven(z.x), z.x), copy_sign(roundEven(z.y), z.y));
}

float op_abs(const Complex z) { return hypotenuse(z.x, z.y); }

precise Complex op_sign(const Complex z) {
    if (has_nan(z) || is_infinite(z.x) && is_infinite(z.y)) return Complex(NAN);
    if (is_infinite(z.x)) return Complex(copy_sign(1.0, z.x), 0);
    if (is_infinite(z.y)) return Complex(0, copy_sign(1.0, z.y));
    const Complex scaled = larger_part(z) > 1e38 ? 0.5 * z : z;
    return larger_part(z) == 0.0 ? Complex(0) : divide(scaled, hypotenuse(scaled.x, scaled.y));
}

precise float squared_deviation(const Complex z, const Complex centre) {
    const Complex difference = z - centre;
    return difference.x * difference.x + difference.y * difference.y;
}

bool op_equal(const Complex a, const Complex b) { return !has_nan(a) && !has_nan(b) && a == b; }
bool op_not_equal(const Complex a, const Complex b) { return !op_equal(a, b); }
bool op_isnan(const Complex z) { return has_nan(z); }
bool op_isinf(const Complex z) { return has_infinity(z); }
bool op_isfinite(const Complex z) { return is_finite(z); }

Complex op_where(const bool condition, const Complex a, const Complex b) {
    return condition ? a : b;
}

void main() {}
