#version 450
#extension GL_GOOGLE_include_directive : require
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_shuffle : require
#endif
// Softmax of rows that fit in registers: one read and one write. A group takes many short rows.
#include "softmax.glsl"

// Rows that are no whole number of vectors would need narrow loads. Instead the hooks can take the
// tensor as one long row: then a row is an aligned stretch of vectors, and a few loose elements at
// its ends, which the team's first threads hold.
layout(constant_id = 8) const bool LOOSE_ENDS = false;

layout(push_constant) uniform Parameters {
    float beta_magnitude;
    uint rows;
    uint columns;
};

vec4 read_loose(const uint element) { return vec4(0); }
void write_loose(const uint element, const vec4 values) {}

void whole_row(const uint row, const bool wanted) {
    const float largest = team_combine(MAXIMUM, load_keys(row, 0, columns));
    const float scale = scale_for(team_combine(SUM, weigh_keys(largest, beta_magnitude)));
    if (wanted) write_results(row, 0, columns, scale);
}

void row_with_loose_ends(const uint row, const bool wanted) {
    const uint start = row * columns;
    const uint first = ceil_divide(start, LANES) * LANES;
    const uint end = (start + columns) / LANES * LANES;
    const uint member = gl_LocalInvocationIndex % TEAM;
    const uint element = start + member + (start + member < first ? 0 : end - first);
    const bool has_loose = element < start + columns;

    const float loose = read_loose(has_loose ? element : start).x;
    const float key = has_loose ? key_of(loose) : -INFINITY;
    const float largest = team_combine(MAXIMUM, max(load_keys(0, first, end), key));
    const float weight = weight_of(key, largest, beta_magnitude);
    const float scale = scale_for(team_combine(SUM, weight + weigh_keys(largest, beta_magnitude)));
    if (!wanted) return;
    write_results(0, first, end, scale);
    if (has_loose) write_loose(element, vec4(scaled(unscaled(key, largest, beta_magnitude), scale)));
}

void main() {
    // Teams past the last row repeat it, since every thread must reach the barriers.
    const uint row = group_index() * (THREADS / TEAM) + gl_LocalInvocationIndex / TEAM;
    if (LOOSE_ENDS) row_with_loose_ends(min(row, rows - 1), row < rows);
    else whole_row(min(row, rows - 1), row < rows);
}
