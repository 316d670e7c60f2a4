#version 450
#extension GL_GOOGLE_include_directive : require
// One pass of the merge sort, which doubles the length of the sorted runs. A group makes one tile
// of the result.
#include "record_tile.glsl"

// For each tile, how many records of its pair's left run go to earlier tiles.
layout(binding = 0) readonly buffer Splits { uint splits[]; };

layout(push_constant) uniform Parameters {
    uint rows;
    uint columns;
    uint run_length;
    uint kept; // how many of each row's first records are written
};

void main() {
    const uint thread = gl_LocalInvocationIndex;
    const uint tiles_in_row = ceil_divide(columns, TILE);
    const uint row = group_index() / tiles_in_row;
    if (row >= rows) return;
    const uint first_column = group_index() % tiles_in_row * TILE;
    const uint count = min(TILE, columns - first_column);

    const Pair pair = pair_around(first_column, run_length, columns);
    const uint skipped = first_column - pair.start;
    const bool ends_pair = skipped + count == pair.left_length + pair.right_length;
    const uint split = splits[group_index()];
    const uint left_count = (ends_pair ? pair.left_length : splits[group_index() + 1]) - split;
    const uint left = pair.start + split;
    const uint right = pair.start + pair.left_length + skipped - split;

    [[unroll]] for (uint i = 0; i < ITEMS; i++) {
        const uint place = min(thread + i * THREADS, count - 1);
        held[i] = read(row, place < left_count ? left + place : right + place - left_count);
    }
    [[unroll]] for (uint i = 0; i < ITEMS; i++) to_tile(thread + i * THREADS, held[i]);
    barrier();
    merge_into_held(Pair(0, left_count, count - left_count), min(thread * ITEMS, count));
    held_to_tile();

    [[unroll]] for (uint i = 0; i < ITEMS; i++) {
        const uint place = thread + i * THREADS;
        if (first_column + place < kept) write(row, first_column + place, from_tile(place));
    }
}
