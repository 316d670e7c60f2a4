#version 450
#extension GL_GOOGLE_include_directive : require
// Element-wise arithmetic. The linker picks an overload by the operands' types. Narrow integers
// are computed as int or uint, and float16 as float; the linker narrows the result.
//
// `precise` keeps a driver from regrouping across operations, so fusion changes no result.
#include "common.glsl"

float op_add(const float a, const float b) { precise float sum = a + b; return sum; }
int op_add(const int a, const int b) { return a + b; }
uint op_add(const uint a, const uint b) { return a + b; }

float op_multiply(const float a, const float b) { precise float product = a * b; return product; }
int op_multiply(const int a, const int b) { return a * b; }
uint op_multiply(const uint a, const uint b) { return a * b; }

void main() {}
