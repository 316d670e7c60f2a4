#version 450
#extension GL_GOOGLE_include_directive : require
// What is done to each element before and after a pass of a Fourier transform.
#include "roots_of_unity.glsl"

Complex twiddled(const Complex z, const uint k, const uint n) {
    return turned(z, root_of_unity(k, n));
}

// Swapping the parts before and after a transform makes it the inverse one.
Complex swapped_if(const uint condition, const Complex z) { return condition != 0 ? z.yx : z; }

precise Complex scaled_by(const Complex z, const float factor) { return z * factor; }

void main() {}
