#version 450
#extension GL_GOOGLE_include_directive : require
// Joins the attention of several segments of the keys. A thread takes four columns of one query.
#include "kernel.glsl"

layout(push_constant) uniform Parameters {
    uint batches;
    uint heads;
    uint queries;
    uint vectors; // of sums in a partial row; one more holds its largest score and its total
    uint segments;
};

vec4 read_partial(const uint segment, const uint batch, const uint query, const uint head,
                  const uint column) { return vec4(0); }
void write(const uint batch, const uint query, const uint head, const uint column,
           const vec4 values) {}

void main() {
    const uint thread = group_index() * THREADS + gl_LocalInvocationIndex;
    const uint column = thread % vectors * 4;
    const uint head = thread / vectors % heads;
    const uint query = thread / vectors / heads % queries;
    const uint batch = thread / vectors / heads / queries;
    if (batch >= batches) return;

    float largest = -LARGEST_FLOAT;
    for (uint segment = 0; segment < segments; segment++) {
        largest = max(largest, read_partial(segment, batch, query, head, vectors * 4).x);
    }
    float total = 0;
    vec4 sums = vec4(0);
    for (uint segment = 0; segment < segments; segment++) {
        const vec4 summary = read_partial(segment, batch, query, head, vectors * 4);
        precise const float exponent = (summary.x - largest) * LOG2_E;
        total += exp2(exponent) * summary.y;
        sums += exp2(exponent) * read_partial(segment, batch, query, head, column);
    }
    write(batch, query, head, column, floatBitsToUint(total) == 0 ? vec4(0) : sums / total);
}
