// What every kernel starts with.
//
// A kernel reaches its operands through hooks: functions with a stub body, which the linker
// replaces with the loads, fused operations and stores of one particular call. A hook is only
// ever called with coordinates that are in range. The linker also appends to the kernel's push
// constants, so every kernel has a block of them, made of single words and ending in a uint.
#ifndef KERNEL_GLSL
#define KERNEL_GLSL

#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 1;

// Counts past 65,535 spill into y. Then, and on Kompute, groups beyond the last one may run: test
// for them.
uint group_index() { return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x; }

uint ceil_divide(const uint a, const uint b) { return (a + b - 1) / b; }

// A specialization constant times uvec4(0, 1, 2, 3) is folded into invalid code by spirv-opt.
uvec4 four_steps(const uint step) { return uvec4(0, step, 2 * step, 3 * step); }

#endif
