#version 450
#extension GL_GOOGLE_include_directive : require
// Sine, cosine and tangent. Vulkan promises only 11 bits of GLSL's own, and none beyond pi.
#include "angle_reduction.glsl"

float op_sin(const float x) {
    uint quadrant;
    const float r = reduce_angle(x, quadrant);
    return is_finite(x) ? flip_sign(sine(r, quadrant), x) : NAN;
}

float op_cos(const float x) {
    uint quadrant;
    const float r = reduce_angle(x, quadrant);
    return is_finite(x) ? sine(r, quadrant + 1) : NAN;
}

float op_tan(const float x) {
    uint quadrant;
    const float r = reduce_angle(x, quadrant);
    return is_finite(x) ? flip_sign(divide(sine(r, quadrant), sine(r, quadrant + 1)), x) : NAN;
}

void main() {}
