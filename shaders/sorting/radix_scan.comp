#version 450
#extension GL_GOOGLE_include_directive : require
// The second step of a radix sort's pass: each tile's count of a digit becomes that of all earlier
// tiles. A group takes one digit of one row.
#include "digits.glsl"

const uint LOADS = 16; // that a thread has in flight

shared uint carried;

void main() {
    if (group_index() >= rows * DIGITS) return;
    const uint start = counts_of(group_index() / DIGITS, group_index() % DIGITS);
    const bool is_last = gl_LocalInvocationIndex == THREADS - 1;
    uint total = 0;
    for (uint done = 0; done < tiles; done += THREADS * LOADS) {
        const uint first = done + gl_LocalInvocationIndex * LOADS;
        uint own[LOADS];
        uint sum = 0;
        [[unroll]] for (uint i = 0; i < LOADS; i++) {
            own[i] = first + i < tiles ? counts[start + first + i] : 0;
        }
        [[unroll]] for (uint i = 0; i < LOADS; i++) sum += own[i];
        sum = total + sum_before(uvec2(sum, 0)).x;
        [[unroll]] for (uint i = 0; i < LOADS; i++) {
            if (first + i < tiles) counts[start + first + i] = sum;
            sum += own[i];
        }
        if (is_last) carried = sum;
        barrier();
        total = carried;
    }
    if (is_last) counts[start + tiles] = total;
}
