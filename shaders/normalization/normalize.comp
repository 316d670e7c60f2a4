#version 450
#extension GL_GOOGLE_include_directive : require
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_shuffle : require
#endif
// Scales rows that fit in registers to unit variance, or to a unit mean square: one read and one
// write. A team of threads takes a row, and each holds CHUNKS chunks of LANES elements.
#include "kernel.glsl"

layout(constant_id = 2) const uint TEAM = 1;
layout(constant_id = 3) const uint LANES = 4;
layout(constant_id = 4) const uint CHUNKS = 1;
layout(constant_id = 5) const bool CENTRES = true;
layout(constant_id = 6) const uint WHOLE_CHUNKS = 0; // that no thread has past the row's end

layout(push_constant) uniform Parameters {
    float epsilon;
    uint rows;
    uint columns;
};

#define TEAM_VALUE vec2
vec2 combine(const uint how, const vec2 a, const vec2 b) { return a + b; }
#include "team.glsl"

vec4 read(const uint row, const uint column) { return vec4(0); }
void write(const uint row, const uint column, const vec4 values) {}

vec4 held[CHUNKS];

uint column_of(const uint chunk) { return (chunk * TEAM + gl_LocalInvocationIndex % TEAM) * LANES; }

bool is_inside(const uint chunk) { return chunk < WHOLE_CHUNKS || column_of(chunk) < columns; }

// Subtracts `centre` from what is held. Returns the row's mean and mean square after that.
vec2 moments_about(const float centre) {
    vec2 sums = vec2(0);
    [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
        precise const vec4 moved = held[chunk] - centre;
        held[chunk] = moved;
        [[unroll]] for (uint lane = 0; lane < LANES; lane++) {
            const float value = is_inside(chunk) ? moved[lane] : 0;
            sums += vec2(value, value * value);
        }
    }
    return team_combine(0, sums) / float(columns);
}

void main() {
    const uint row = group_index() * (THREADS / TEAM) + gl_LocalInvocationIndex / TEAM;
    // Loads past the end are moved into range: a branch would make them wait for each other.
    [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
        held[chunk] = read(min(row, rows - 1), is_inside(chunk) ? column_of(chunk) : 0);
    }

    vec2 moments = moments_about(0);
    float residue = 0;
    if (CENTRES) {
        // What rounding left of the mean is removed too, so that a constant row gives zeros.
        moments = moments_about(moments.x);
        residue = moments.x;
    }
    const float variance = moments.y - residue * residue;
    const float scale = inversesqrt((variance < 0 ? 0 : variance) + epsilon);

    if (row >= rows) return;
    [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
        precise const vec4 results = (held[chunk] - residue) * scale;
        if (is_inside(chunk)) write(row, column_of(chunk), results);
    }
}
