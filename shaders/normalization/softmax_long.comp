#version 450
#extension GL_GOOGLE_include_directive : require
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_shuffle : require
#endif
// Softmax of rows too long for registers, in two passes. The first keeps a running maximum and
// sum, and the second reads the row again and writes.
//
// A group takes one segment of a row. With one segment, one dispatch makes both passes. With more,
// each pass is a dispatch, and the second begins by merging what the first found.
#include "softmax.glsl"

layout(constant_id = 8) const bool MEASURES = true;
layout(constant_id = 9) const bool WRITES = true;

layout(push_constant) uniform Parameters {
    float beta_magnitude;
    uint rows;
    uint columns;
    uint segment_length;
    uint segments; // no more than THREADS
};

// A summary is a segment's largest key and its sum of weights.
vec2 read_summary(const uint row, const uint segment) { return vec2(0); }
void write_summary(const uint row, const uint segment, const vec2 summary) {}

const uint STRIDE = TEAM * CHUNKS * LANES;

void main() {
    const uint row = group_index() / segments;
    if (row >= rows) return;
    const uint segment = group_index() % segments;
    const uint start = segment * segment_length;
    const uint end = min(start + segment_length, columns);

    vec2 own = vec2(-LARGEST_FLOAT / 2, 0);
    if (MEASURES) {
        for (uint first = start; first < end; first += STRIDE) {
            const float largest = max(own.x, load_keys(row, first, end));
            const float earlier = own.y * weight_of(own.x, largest, beta_magnitude);
            own = vec2(largest, earlier + weigh_keys(largest, beta_magnitude));
        }
    } else if (gl_LocalInvocationIndex < segments) {
        own = read_summary(row, gl_LocalInvocationIndex);
    }
    const float largest = team_combine(MAXIMUM, own.x);
    const float total = team_combine(SUM, own.y * weight_of(own.x, largest, beta_magnitude));

    if (!WRITES) {
        if (gl_LocalInvocationIndex == 0) write_summary(row, segment, vec2(largest, total));
        return;
    }
    // Backwards, because what was read last is the likeliest to be in the cache still.
    for (uint left = ceil_divide(end - start, STRIDE); left > 0; left--) {
        const uint first = start + (left - 1) * STRIDE;
        load_keys(row, first, end);
        weigh_keys(largest, beta_magnitude);
        write_results(row, first, end, scale_for(total));
    }
}
