#version 450
#extension GL_GOOGLE_include_directive : require
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_shuffle : require
#endif
// Joins the attention of several segments of the keys. A team takes four columns of one query, and
// shares out the segments.
#include "kernel.glsl"
#include "weights.glsl"

layout(constant_id = 2) const uint TEAM = 1;

layout(push_constant) uniform Parameters {
    uint batches;
    uint heads;
    uint queries;
    uint vectors; // of sums in a partial row; one more holds its largest score and its total
    uint segments;
};

const uint MAXIMUM = 0;
const uint SUM = 1;
#define TEAM_VALUE vec4
vec4 combine(const uint how, const vec4 a, const vec4 b) { return how == SUM ? a + b : max(a, b); }
#include "team.glsl"

vec4 read_partial(const uint segment, const uint batch, const uint query, const uint head,
                  const uint column) { return vec4(0); }
void write(const uint batch, const uint query, const uint head, const uint column,
           const vec4 values) {}

void main() {
    const uint team = group_index() * (THREADS / TEAM) + gl_LocalInvocationIndex / TEAM;
    const uint member = gl_LocalInvocationIndex % TEAM;
    const uint column = team % vectors * 4;
    const uint head = team / vectors % heads;
    const uint query = team / vectors / heads % queries;
    const uint batch = team / vectors / heads / queries;

    float largest = NO_SCORE;
    float total = 0;
    vec4 sums = vec4(0);
    for (uint segment = member; segment < (batch < batches ? segments : 0); segment += TEAM) {
        const vec4 summary = read_partial(segment, batch, query, head, vectors * 4);
        const vec4 partial = read_partial(segment, batch, query, head, column);
        const float peak = max(largest, summary.x);
        const float decay = weight_of(largest, peak), weight = weight_of(summary.x, peak);
        total = total * decay + weight * summary.y;
        sums = sums * decay + weight * partial;
        largest = peak;
    }
    const float decay = weight_of(largest, team_combine(MAXIMUM, vec4(largest)).x);
    total = team_combine(SUM, vec4(total * decay)).x;
    sums = team_combine(SUM, sums * decay);
    if (member == 0 && batch < batches) write(batch, query, head, column, averaged(sums, total));
}
