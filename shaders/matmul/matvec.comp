#version 450
#extension GL_GOOGLE_include_directive : require
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_shuffle : require
#endif
// Matrix times vector, where the matrix is contiguous along k: a team of threads sums each row.
#include "kernel.glsl"

layout(constant_id = 2) const uint TEAM = 1;
layout(constant_id = 3) const uint LANES = 4;

#define TEAM_VALUE float
float combine(const uint how, const float a, const float b) { return a + b; }
#include "team.glsl"

layout(push_constant) uniform Parameters {
    uint rows;
    uint depth;
    uint split_depth; // how much of k one team sums
    uint splits;
    uint layers; // batches times splits
};

vec4 read_matrix(const uint batch, const uint row, const uint k) { return vec4(0); }
vec4 read_vector(const uint batch, const uint k) { return vec4(0); }
void write(const uint layer, const uint row, const vec4 values) {}

const uint LOADS_IN_FLIGHT = 4;

void main() {
    const uint team = group_index() * (THREADS / TEAM) + gl_LocalInvocationIndex / TEAM;
    const uint member = gl_LocalInvocationIndex % TEAM;
    const uint layer = team / rows;
    const uint row = team % rows;
    const uint batch = layer / splits;
    const uint first = layer % splits * split_depth;
    const uint end = layer < layers ? min(first + split_depth, depth) : 0;

    vec4 sums = vec4(0);
    for (uint k = first + member * LANES; k < end; k += LOADS_IN_FLIGHT * TEAM * LANES) {
        vec4 a[LOADS_IN_FLIGHT];
        vec4 b[LOADS_IN_FLIGHT];
        [[unroll]] for (uint i = 0; i < LOADS_IN_FLIGHT; i++) {
            // Clamped and not skipped: a branch would make each load wait for the one before.
            const uint at = min(k + i * TEAM * LANES, end - LANES);
            a[i] = read_matrix(batch, row, at);
            b[i] = read_vector(batch, at);
        }
        [[unroll]] for (uint i = 0; i < LOADS_IN_FLIGHT; i++) {
            sums = mix(sums, fma(a[i], b[i], sums), bvec4(k + i * TEAM * LANES < end));
        }
    }
    const float own = LANES == 4 ? (sums.x + sums.y) + (sums.z + sums.w) : sums.x;
    const float total = team_combine(0, own);
    if (member == 0 && layer < layers) write(layer, row, vec4(total));
}
