// Complex numbers: the real part, then the imaginary one.
#ifndef COMPLEX_GLSL
#define COMPLEX_GLSL

#include "floats.glsl"

#define Complex vec2

bool has_nan(const Complex z) { return either_is_nan(z.x, z.y); }
bool has_infinity(const Complex z) { return is_infinite(z.x) || is_infinite(z.y); }
bool is_finite(const Complex z) { return is_finite(z.x) && is_finite(z.y); }
bool is_zero(const Complex z) { return is_zero(z.x) && is_zero(z.y); }
float larger_part(const Complex z) { return max(abs(z.x), abs(z.y)); }

Complex conjugate(const Complex z) { return Complex(z.x, negate(z.y)); }
Complex times_i(const Complex z) { return Complex(negate(z.y), z.x); }
Complex over_i(const Complex z) { return Complex(z.y, negate(z.x)); }

// With no fma, so that the operands commute and z * conj(z) is real.
precise Complex multiply(const Complex a, const Complex b) {
    return Complex(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

Complex divide(const Complex a, const float b) { return Complex(divide(a.x, b), divide(a.y, b)); }

// Smith's method, which squares nothing and so does not overflow early.
precise Complex divide(const Complex a, const Complex b) {
    const bool turns = abs(b.y) > abs(b.x);
    const Complex top = turns ? over_i(a) : a, bottom = turns ? over_i(b) : b;
    const float ratio = divide(bottom.y, bottom.x);
    const Complex numerator = Complex(top.x + top.y * ratio, top.y - top.x * ratio);
    return divide(is_zero(b) ? a : numerator, is_zero(b) ? 0.0 : bottom.x + bottom.y * ratio);
}

#endif
