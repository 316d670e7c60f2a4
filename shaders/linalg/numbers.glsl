// The elements of a matrix. All are written as complex; unless IS_COMPLEX, the imaginary parts are
// constant zeros, and the compiler drops their arithmetic.
#include "kernel.glsl"
#include "complex.glsl"

layout(constant_id = 2) const bool IS_COMPLEX = false;
const uint PARTS = IS_COMPLEX ? 2 : 1;

Complex number(const float real, const float imaginary) {
    return Complex(real, IS_COMPLEX ? imaginary : 0);
}

Complex times(const Complex a, const Complex b) {
    return IS_COMPLEX ? Complex(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x)
                      : Complex(a.x * b.x, 0);
}

// x / x is exactly 1, so equal rows cancel exactly.
Complex over(const Complex a, const Complex b) {
    return IS_COMPLEX ? divide(a, b) : Complex(divide(a.x, b.x), 0);
}

float rough_length(const Complex z) { return IS_COMPLEX ? abs(z.x) + abs(z.y) : abs(z.x); }
float squared_length(const Complex z) { return IS_COMPLEX ? dot(z, z) : z.x * z.x; }
