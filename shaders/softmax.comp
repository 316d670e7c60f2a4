#version 450
#extension GL_GOOGLE_include_directive : require
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_shuffle : require
#endif
// Softmax of rows that fit in registers: one read and one write. A group takes many short rows.
#include "softmax.glsl"

layout(push_constant) uniform Parameters {
    float beta_magnitude;
    uint rows;
    uint columns;
};

void main() {
    const uint row = group_index() * (THREADS / TEAM) + gl_LocalInvocationIndex / TEAM;
    const float largest = team_combine(MAXIMUM, load_keys(min(row, rows - 1), 0, columns));
    const float total = team_combine(SUM, weigh_keys(largest, beta_magnitude));
    if (row < rows) write_results(row, 0, columns, total);
}
