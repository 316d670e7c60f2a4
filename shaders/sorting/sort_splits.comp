#version 450
#extension GL_GOOGLE_include_directive : require
// Prepares a pass of the merge sort: each thread finds where one tile of the result begins in the
// two runs that it comes from.
#include "records.glsl"

layout(binding = 0) writeonly buffer Splits { uint splits[]; };

layout(push_constant) uniform Parameters {
    uint rows;
    uint columns;
    uint run_length;
};

uint row;

Record in_row(const uint column) { return read(row, column); }

void main() {
    const uint tile = group_index() * THREADS + gl_LocalInvocationIndex;
    const uint tiles_in_row = ceil_divide(columns, THREADS * ITEMS);
    row = tile / tiles_in_row;
    if (row >= rows) return;
    const uint column = tile % tiles_in_row * THREADS * ITEMS;
    const Pair pair = pair_around(column, run_length, columns);
    const uint skipped = column - pair.start;
    FIND_SPLIT(split, in_row, pair.start, pair.left_length, pair.right_length, skipped)
    splits[tile] = split;
}
