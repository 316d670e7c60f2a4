#version 450
#extension GL_GOOGLE_include_directive : require
// Vector times matrix, where the matrix is contiguous along its columns. With a vector of ones this
// also adds up the parts of a product that was split along k.
//
// Neighbouring threads take neighbouring columns, and TEAM such lines of threads share out k.
#include "kernel.glsl"

layout(constant_id = 1) const uint TEAM = 1;
layout(constant_id = 2) const uint LANES = 4;

layout(push_constant) uniform Parameters {
    uint columns;
    uint depth;
    uint split_depth; // how much of k one group sums
    uint splits;
    uint layers; // batches times splits
};

vec4 read_matrix(const uint batch, const uint k, const uint column) { return vec4(0); }
vec4 read_vector(const uint batch, const uint k) { return vec4(1); }
void write(const uint layer, const uint column, const vec4 values) {}

const uint LOADS_IN_FLIGHT = 8;
const uint LINE = THREADS / TEAM;
shared vec4 partials[THREADS];

void main() {
    const uint thread = gl_LocalInvocationIndex;
    const uint groups_across = ceil_divide(columns, LINE * LANES);
    const uint layer = group_index() / groups_across;
    if (layer >= layers) return;
    const uint column = (group_index() % groups_across * LINE + thread % LINE) * LANES;
    const uint batch = layer / splits;
    const uint first = layer % splits * split_depth;
    const uint end = column < columns ? min(first + split_depth, depth) : 0;

    vec4 sums = vec4(0);
    for (uint k = first + thread / LINE; k < end; k += LOADS_IN_FLIGHT * TEAM) {
        vec4 a[LOADS_IN_FLIGHT];
        float b[LOADS_IN_FLIGHT];
        [[unroll]] for (uint i = 0; i < LOADS_IN_FLIGHT; i++) {
            // Clamped and not skipped: a branch would make each load wait for the one before.
            const uint at = min(k + i * TEAM, end - 1);
            a[i] = read_matrix(batch, at, column);
            b[i] = read_vector(batch, at).x;
        }
        [[unroll]] for (uint i = 0; i < LOADS_IN_FLIGHT; i++) {
            sums = mix(sums, fma(a[i], vec4(b[i]), sums), bvec4(k + i * TEAM < end));
        }
    }

    [[unroll]] for (uint left = THREADS / 2; left >= LINE; left /= 2) {
        if (thread >= left && thread < 2 * left) partials[thread] = sums;
        barrier();
        if (thread < left) sums += partials[thread + left];
    }
    if (thread < LINE && column < columns) write(layer, column, sums);
}
