#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
// The product of signed bytes on the matrix units, summed in int32. An element is a pair of bytes,
// so tiles take the same memory as those of float16.
#define BYTES
#define FACTOR int8_t
#define FACTORS_PER_ELEMENT 2
#define SUM int
#define as_sums ivec4
#include "bytes.glsl"

// A matrix must start where a vector does. For those that are only 8 bytes deep, half is unused.
layout(constant_id = 18) const uint LANES = 8;
#define VECTOR_WORDS (LANES / 2)
#include "matmul_units.glsl"
