#version 450
#extension GL_GOOGLE_include_directive : require
// Element-wise work: each thread calls the hook for LANES neighbouring elements of one row.
//
// Flat work is one long row. When an input is laid out across the output, a group covers a tile
// of TILE_ROWS rows instead, so that both sides touch whole cache lines.
#include "kernel.glsl"

layout(constant_id = 1) const uint LANES = 4;
layout(constant_id = 2) const uint TILE_ROWS = 1;
// How many rows neighbouring threads spread over.
layout(constant_id = 3) const uint INTERLEAVED_ROWS = 1;

layout(push_constant) uniform Parameters {
    uint rows;
    uint columns;
};

void compute(const uint row, const uint column) {}

void main() {
    const uint thread = gl_LocalInvocationIndex;
    if (TILE_ROWS == 1) {
        const uint column = (group_index() * THREADS + thread) * LANES;
        if (column < columns) compute(0, column);
        return;
    }

    const uint threads_across = THREADS / TILE_ROWS;
    const uint tiles_across = ceil_divide(columns, threads_across * LANES);
    const uint band = thread / (INTERLEAVED_ROWS * threads_across);
    const uint row = group_index() / tiles_across * TILE_ROWS
        + band * INTERLEAVED_ROWS + thread % INTERLEAVED_ROWS;
    const uint column = (group_index() % tiles_across * threads_across
        + thread / INTERLEAVED_ROWS % threads_across) * LANES;
    if (row < rows && column < columns) compute(row, column);
}
