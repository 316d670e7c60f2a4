#version 450
#extension GL_GOOGLE_include_directive : require
// Fourier transforms of rows that fit in shared memory: one read and one write.
//
// A group takes ROWS rows, each with a team of threads. Stockham's method goes through the factors
// of the length, one in each stage. A stage joins transforms of `done` points into ones of
// `done * radix` points, and leaves them in order. Between stages, points change threads.
#include "butterflies.glsl"
#include "kernel.glsl"

layout(constant_id = 1) const uint ROWS = 1;
// The length's factors, then ones.
layout(constant_id = 2) const uint RADIX_0 = 2;
layout(constant_id = 3) const uint RADIX_1 = 1;
layout(constant_id = 4) const uint RADIX_2 = 1;
layout(constant_id = 5) const uint RADIX_3 = 1;
layout(constant_id = 6) const uint RADIX_4 = 1;
// The most points that a thread has in any stage.
layout(constant_id = 7) const uint HELD = 2;
// From one row to the next in shared memory.
layout(constant_id = 8) const uint ROW_STRIDE = 1;
// Where rows lie side by side in memory, neighbouring threads take different rows.
layout(constant_id = 9) const bool READS_ACROSS = false;
layout(constant_id = 10) const bool WRITES_ACROSS = false;

layout(push_constant) uniform Parameters { uint rows; };

Complex read(const uint row, const uint column) { return Complex(0); }
void write(const uint row, const uint column, const Complex value) {}

const uint LENGTH = RADIX_0 * RADIX_1 * RADIX_2 * RADIX_3 * RADIX_4;
const uint TEAM = THREADS / ROWS;
// A thread that has a whole row would write far from its neighbours, so the group does that.
const bool WRITES_TOGETHER = RADIX_1 == 1 && !WRITES_ACROSS;

shared Complex exchanged[ROWS * ROW_STRIDE];
Complex held[HELD];

// A gap after every 16 points spreads a stride of a power of two over all banks.
uint place(const uint slot, const uint column) { return slot * ROW_STRIDE + column + column / 16; }

void stage(const uint radix, const uint done) {
    if (radix == 1) return;
    const bool is_first = done == 1, is_last = done * radix == LENGTH && !WRITES_TOGETHER;
    const bool is_across = is_last ? WRITES_ACROSS : READS_ACROSS;
    const uint thread = gl_LocalInvocationIndex;
    const uint slot = is_across ? thread % ROWS : thread / TEAM;
    const uint member = is_across ? thread / ROWS : thread % TEAM;
    const uint row = group_index() * ROWS + slot;
    const uint butterflies = LENGTH / radix, turns = ceil_divide(butterflies, TEAM);

    // Loads past the end are moved into range: a branch would make them wait for each other.
    [[unroll]] for (uint turn = 0; turn < turns; turn++) {
        const uint number = min(turn * TEAM + member, butterflies - 1);
        [[unroll]] for (uint i = 0; i < radix; i++) {
            const uint column = number + i * butterflies;
            if (is_first) held[turn * radix + i] = read(min(row, rows - 1), column);
            else held[turn * radix + i] = exchanged[place(slot, column)];
        }
    }
    if (!is_first && !is_last) barrier();

    [[unroll]] for (uint turn = 0; turn < turns; turn++) {
        const uint number = turn * TEAM + member, k = number % done;
        [[unroll]] for (uint i = 0; i < radix; i++) points[i] = held[turn * radix + i];
        if (!is_first) twiddle(radix, k, done * radix);
        butterfly(radix);
        if ((butterflies % TEAM == 0 || number < butterflies) && (!is_last || row < rows)) {
            [[unroll]] for (uint i = 0; i < radix; i++) {
                const uint column = (number - k) * radix + k + i * done;
                if (is_last) write(row, column, points[i]);
                else exchanged[place(slot, column)] = points[i];
            }
        }
    }
    if (!is_last) barrier();
}

void write_together() {
    [[unroll]] for (uint turn = 0; turn < LENGTH; turn++) {
        const uint point = turn * THREADS + gl_LocalInvocationIndex;
        const uint slot = point / LENGTH, column = point % LENGTH;
        const uint row = group_index() * ROWS + slot;
        if (row < rows) write(row, column, exchanged[place(slot, column)]);
    }
}

void main() {
    if (group_index() * ROWS >= rows) return;
    stage(RADIX_0, 1);
    stage(RADIX_1, RADIX_0);
    stage(RADIX_2, RADIX_0 * RADIX_1);
    stage(RADIX_3, RADIX_0 * RADIX_1 * RADIX_2);
    stage(RADIX_4, RADIX_0 * RADIX_1 * RADIX_2 * RADIX_3);
    if (WRITES_TOGETHER) write_together();
}
