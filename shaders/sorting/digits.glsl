// What the kernels of the radix sort share. A pass moves a row's records so that they are in the
// order of one byte of their keys, its digit, and otherwise in the order that they had.
#include "kernel.glsl"

const uint DIGITS = 256;

layout(push_constant) uniform Parameters {
    uint rows;
    uint columns;
    uint tiles; // in a row
    uint shift; // of the digit in the key
    uint kept;  // how many of each row's first records are written
};

// For each row and digit, a count for each tile and then their total.
#ifndef COUNTS_ACCESS
#define COUNTS_ACCESS
#endif
layout(binding = 0) COUNTS_ACCESS buffer Counts { uint counts[]; };

uint counts_of(const uint row, const uint digit) { return (row * DIGITS + digit) * (tiles + 1); }

uint digit_of(const uvec3 record) { return (shift < 32 ? record.y : record.z) >> shift % 32 & 255; }

shared uvec2 running[THREADS];

// The sum of the earlier threads' values.
uvec2 sum_before(const uvec2 value) {
    const uint thread = gl_LocalInvocationIndex;
    uvec2 sum = value;
    [[unroll]] for (uint distance = 1; distance < THREADS; distance *= 2) {
        running[thread] = sum;
        barrier();
        if (thread >= distance) sum += running[thread - distance];
        barrier();
    }
    return sum - value;
}
