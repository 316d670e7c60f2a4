#version 450
#extension GL_GOOGLE_include_directive : require
// The first step of a radix sort's pass: how often each digit occurs in each tile.
#include "records.glsl"
#include "digits.glsl"

shared uint found[DIGITS];

void main() {
    const uint thread = gl_LocalInvocationIndex;
    const uint row = group_index() / tiles, tile = group_index() % tiles;
    if (row >= rows) return;
    const uint first = tile * THREADS * ITEMS + thread;
    uint digits[ITEMS];
    [[unroll]] for (uint i = 0; i < ITEMS; i++) {
        digits[i] = digit_of(read(row, min(first + i * THREADS, columns - 1)));
    }
    for (uint digit = thread; digit < DIGITS; digit += THREADS) found[digit] = 0;
    barrier();
    [[unroll]] for (uint i = 0; i < ITEMS; i++) {
        atomicAdd(found[digits[i]], uint(first + i * THREADS < columns));
    }
    barrier();
    for (uint digit = thread; digit < DIGITS; digit += THREADS) {
        counts[counts_of(row, digit) + tile] = found[digit];
    }
}
