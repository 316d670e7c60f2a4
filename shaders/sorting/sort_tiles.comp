#version 450
#extension GL_GOOGLE_include_directive : require
// The start of the merge sort, and all of it for short rows: each team of threads sorts a run of
// TEAM * ITEMS neighbouring elements of a row.
#include "record_tile.glsl"

layout(constant_id = 3) const uint TEAM = 1;

layout(push_constant) uniform Parameters {
    uint rows;
    uint columns;
    uint kept; // how many of each run's first records are written, with no gaps between runs
};

// Odd-even transposition: only neighbours swap, so equal keys keep their order.
void sort_held() {
    [[unroll]] for (uint round = 0; round < ITEMS; round++) {
        [[unroll]] for (uint i = 0; i + 1 < ITEMS; i++) {
            if (i % 2 != round % 2) continue;
            const Record a = held[i], b = held[i + 1];
            const bool swaps = has_smaller_key(b, a);
            held[i] = swaps ? b : a;
            held[i + 1] = swaps ? a : b;
        }
    }
}

void main() {
    const uint thread = gl_LocalInvocationIndex;
    const uint member = thread % TEAM;
    const uint team = group_index() * (THREADS / TEAM) + thread / TEAM;
    const uint teams_in_row = ceil_divide(columns, TEAM * ITEMS);
    const uint row = team / teams_in_row;
    const uint run = team % teams_in_row;
    const uint first_column = run * TEAM * ITEMS + member;
    const uint first_place = (thread - member) * ITEMS + member;

    // Places past the row's end get the largest key, and so stay behind all others.
    [[unroll]] for (uint i = 0; i < ITEMS; i++) {
        held[i] = read(min(row, rows - 1), min(first_column + i * TEAM, columns - 1));
    }
    [[unroll]] for (uint i = 0; i < ITEMS; i++) {
        to_tile(first_place + i * TEAM, first_column + i * TEAM < columns ? held[i] : Record(~0u));
    }
    barrier();
    [[unroll]] for (uint i = 0; i < ITEMS; i++) held[i] = from_tile(thread * ITEMS + i);
    sort_held();
    held_to_tile();

    [[dont_unroll]] for (uint threads_in_run = 1; threads_in_run < TEAM; threads_in_run *= 2) {
        const uint earlier = thread & (2 * threads_in_run - 1);
        const uint run_length = threads_in_run * ITEMS;
        merge_into_held(Pair((thread - earlier) * ITEMS, run_length, run_length), earlier * ITEMS);
        held_to_tile();
    }

    if (row >= rows) return;
    const uint count = min(kept, columns - run * TEAM * ITEMS);
    [[unroll]] for (uint i = 0; i < ITEMS; i++) {
        const uint rank = member + i * TEAM;
        if (rank < count) write(row, run * kept + rank, from_tile(first_place + i * TEAM));
    }
}
