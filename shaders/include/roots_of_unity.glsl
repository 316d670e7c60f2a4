// What Fourier transforms multiply by.
#ifndef ROOTS_OF_UNITY_GLSL
#define ROOTS_OF_UNITY_GLSL

#include "complex.glsl"
#include "sine.glsl"

// exp(-2 pi i * k / n), for k below n. Whole quarter turns are taken off in integers, so the
// result is as accurate for a large n as for a small one.
Complex root_of_unity(const uint k, const uint n) {
    const uint quadrant = uint(float(k) * (4.0 / float(n)) + 0.5);
    const float rest = float(int(4 * k - quadrant * n)) * (HALF_PI / float(n));
    return Complex(sine(rest, quadrant + 1), sine(rest, quadrant + 2));
}

// A product that the driver may fuse.
Complex turned(const Complex z, const Complex root) {
    return Complex(z.x * root.x - z.y * root.y, z.x * root.y + z.y * root.x);
}

#endif
