#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
// The float16 matrix product on the matrix units, summed in float32.
#define FACTOR float16_t
#define FACTORS_PER_ELEMENT 1
#define SUM float
#define as_sums uintBitsToFloat
const uint LANES = 8;
#include "matmul_units.glsl"
