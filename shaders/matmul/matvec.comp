#version 450
#extension GL_GOOGLE_include_directive : require
// Matrices of floats times one vector. A team's dot products share the vector's loads.
#include "matvec.glsl"

layout(constant_id = 10) const uint LOADS_IN_FLIGHT = 4; // from each row

const uint STEP = TEAM * LANES;

vec4 read_matrix_0(const uint batch, const uint row, const uint k) { return vec4(0); }
vec4 read_matrix_1(const uint batch, const uint row, const uint k) { return vec4(0); }
vec4 read_matrix_2(const uint batch, const uint row, const uint k) { return vec4(0); }

vec4 read_matrix(const uint matrix, const uint batch, const uint row, const uint k) {
    if (matrix == 0) return read_matrix_0(batch, row, k);
    return matrix == 1 ? read_matrix_1(batch, row, k) : read_matrix_2(batch, row, k);
}

vec2 moments() { return team_moments(member * LANES, STEP) / float(depth); }

vec4 dot_products(const uint section, const uint layer, const uvec4 rows) {
    const uint dots = byte_of(DOTS, section);
    const uint batch = layer / splits;
    const uint first = layer % splits * split_depth;
    const uint end = layer < layers ? min(first + split_depth, depth) : 0;

    vec4 sums[4] = {vec4(0), vec4(0), vec4(0), vec4(0)};
    for (uint k = first + member * LANES; k < end; k += LOADS_IN_FLIGHT * STEP) {
        vec4 a[LOADS_IN_FLIGHT][4];
        vec4 b[LOADS_IN_FLIGHT];
        [[unroll]] for (uint i = 0; i < LOADS_IN_FLIGHT; i++) {
            // Clamped and not skipped: a branch would make each load wait for the one before.
            const uint at = min(k + i * STEP, end - LANES);
            [[unroll]] for (uint d = 0; d < 4; d++) {
                const uint matrix = matrix_of(section, d);
                a[i][d] = d < dots ? read_matrix(matrix, batch, rows[d], at) : vec4(0);
            }
            b[i] = vector_at(batch, at);
        }
        [[unroll]] for (uint i = 0; i < LOADS_IN_FLIGHT; i++) {
            [[unroll]] for (uint d = 0; d < 4; d++) {
                const bool counts = d < dots && k + i * STEP < end;
                sums[d] = mix(sums[d], fma(a[i][d], b[i], sums[d]), bvec4(counts));
            }
        }
    }
    vec4 own;
    [[unroll]] for (uint d = 0; d < 4; d++) own[d] = sum_of_lanes(sums[d]);
    return team_combine(0, own);
}

void main() {
    member = gl_LocalInvocationIndex % TEAM;
    if (NORM != NO_NORM) measure_vector();
    do_sections();
}
