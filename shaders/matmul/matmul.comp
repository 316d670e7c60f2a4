#version 450
#extension GL_GOOGLE_include_directive : require
// The register-tiled matrix product, in float32.
#define VECTOR vec4
#define multiply_add(a, b, sums) fma(vec4(a), b, sums)
const bool IS_SHORT_STEP = true;
#include "matmul_registers.glsl"
