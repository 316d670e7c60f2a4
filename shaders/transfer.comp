#version 450
#extension GL_GOOGLE_include_directive : require
// Copies words between two buffers. Kompute's device-only tensors have no other way in or out.
#include "kernel.glsl"

layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) writeonly buffer Target { uint target[]; };

layout(push_constant) uniform Parameters {
    uint source_start;
    uint target_start;
    uint count;
};

void main() {
    const uint word = group_index() * THREADS + gl_LocalInvocationIndex;
    if (word < count) target[target_start + word] = source[source_start + word];
}
