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

// Teams past the last row read that one again, since every thread must reach the barriers. That the
// reads have a row of their own also keeps drivers from holding their addresses for the writes.
void whole_row(const uint row) {
    const float largest = team_combine(MAXIMUM, load_keys(min(row, rows - 1), 0, columns));
    const float scale = scale_for(team_combine(SUM, weigh_keys(largest, beta_magnitude)));
    if (row < rows) write_results(row, 0, columns, scale);
}

struct Stretch {
    uint first;
    uint end;
    uint loose; // this thread's loose element, or else the row's last
    bool has_loose;
};

Stretch stretch_of(const uint row) {
    const uint start = row * columns;
    const uint last = start + columns - 1;
    const uint first = ceil_divide(start, LANES) * LANES;
    const uint end = (last + 1) / LANES * LANES;
    const uint member = gl_LocalInvocationIndex % TEAM;
    const uint loose = start + member + (start + member < first ? 0 : end - first);
    return Stretch(first, end, min(loose, last), loose <= last);
}

void row_with_loose_ends(const uint row) {
    const Stretch from = stretch_of(min(row, rows - 1));
    const float loose = read_loose(from.loose).x;
    const float key = from.has_loose ? key_of(loose) : -INFINITY;
    const float largest = team_combine(MAXIMUM, max(load_keys(0, from.first, from.end), key));
    const float weight = weight_of(key, largest, beta_magnitude);
    const float scale = scale_for(team_combine(SUM, weight + weigh_keys(largest, beta_magnitude)));
    if (row >= rows) return;

    const Stretch to = stretch_of(row);
    write_results(0, to.first, to.end, scale);
    const float result = scaled(unscaled(key, largest, beta_magnitude), scale);
    if (to.has_loose) write_loose(to.loose, vec4(result));
}

void main() {
    const uint row = group_index() * (THREADS / TEAM) + gl_LocalInvocationIndex / TEAM;
    if (LOOSE_ENDS) row_with_loose_ends(row);
    else whole_row(row);
}
