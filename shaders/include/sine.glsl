#ifndef SINE_GLSL
#define SINE_GLSL

#include "floats.glsl"

// sin(quadrant * pi / 2 + r) for |r| up to pi / 4, from minimax polynomials.
precise float sine(const float r, const uint quadrant) {
    const float z = r * r;
    const float odd = fma(fma(fma(-1.9507186e-4, z, 0.0083321035), z, -0.16666654), z * r, r);
    const float even = fma(fma(fma(2.4430665e-5, z, -0.0013887301), z, 0.041666646), z, -0.5);
    return flip_sign(quadrant % 2 == 0 ? odd : fma(even, z, 1.0), uintBitsToFloat(quadrant << 30));
}

#endif
