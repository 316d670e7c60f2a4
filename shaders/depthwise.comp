#version 450
#extension GL_GOOGLE_include_directive : require
// Depthwise convolution. A thread sums the windows of a few pixels, for LANES channels.
#include "kernel.glsl"

layout(constant_id = 1) const uint LANES = 4;
layout(constant_id = 2) const uint PIXELS = 1;
layout(constant_id = 3) const uint UNROLLED_TAPS = 1; // divides `taps`

layout(push_constant) uniform Parameters {
    uint pixels;
    uint taps;
    uint channels;
};

vec4 read_patch(const uint pixel, const uint tap, const uint channel) { return vec4(0); }
vec4 read_weight(const uint tap, const uint channel) { return vec4(0); }
void write(const uint pixel, const uint channel, const vec4 sums) {}

void main() {
    const uint thread = group_index() * THREADS + gl_LocalInvocationIndex;
    const uint channel = thread % (channels / LANES) * LANES;
    const uint first_pixel = thread / (channels / LANES) * PIXELS;
    if (first_pixel >= pixels) return;

    vec4 sums[PIXELS];
    [[unroll]] for (uint i = 0; i < PIXELS; i++) sums[i] = vec4(0);
    for (uint first_tap = 0; first_tap < taps; first_tap += UNROLLED_TAPS) {
        [[unroll]] for (uint step = 0; step < UNROLLED_TAPS; step++) {
            const uint tap = first_tap + step;
            const vec4 weight = read_weight(tap, channel);
            [[unroll]] for (uint i = 0; i < PIXELS; i++) {
                sums[i] += weight * read_patch(min(first_pixel + i, pixels - 1), tap, channel);
            }
        }
    }
    [[unroll]] for (uint i = 0; i < PIXELS; i++) {
        if (first_pixel + i < pixels) write(first_pixel + i, channel, sums[i]);
    }
}
