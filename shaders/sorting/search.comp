#version 450
#extension GL_GOOGLE_include_directive : require
// Binary search: each thread counts the elements of a sorted sequence that go before its query.
#include "integers.glsl"
#include "kernel.glsl"

layout(constant_id = 1) const bool AFTER_EQUALS = false;

layout(push_constant) uniform Parameters {
    uint queries;
    uint elements;
};

Uint64 query_key(const uint query) { return Uint64(0); }
Uint64 element_key(const uint element) { return Uint64(0); }
void finish(const uint query, const uint count) {}

void main() {
    const uint query = group_index() * THREADS + gl_LocalInvocationIndex;
    if (query >= queries) return;
    const Uint64 key = query_key(query);
    uint low = 0;
    for (uint high = elements; low < high;) {
        const uint middle = (low + high) / 2;
        const Uint64 element = element_key(middle);
        if (AFTER_EQUALS ? !less64(key, element) : less64(element, key)) low = middle + 1;
        else high = middle;
    }
    finish(query, low);
}
