#version 450
#extension GL_GOOGLE_include_directive : require
// The register-tiled product of signed bytes, summed in int32. An element is a word of four.
#define BYTES
#define VECTOR uvec4
#include "bytes.glsl"

const bool IS_SHORT_STEP = PACKED_DOT != 0;

ivec4 multiply_add(const uint a, const uvec4 b, const ivec4 sums) {
    return sums + ivec4(dot_bytes(a, b.x), dot_bytes(a, b.y), dot_bytes(a, b.z), dot_bytes(a, b.w));
}

#include "matmul_registers.glsl"
