// What the kernels of the sorts share. They sort records: an element's column, then the low
// and the high word of its key. Of equal keys the earlier always goes first, so the sort is stable.
#include "kernel.glsl"

#define Record uvec3

layout(constant_id = 1) const bool WIDE_KEYS = false; // otherwise the high word is not kept
layout(constant_id = 2) const uint ITEMS = 1; // for each thread; odd, for a merge's banks

Record read(const uint row, const uint column) { return Record(0); }

bool has_smaller_key(const Record a, const Record b) {
    return WIDE_KEYS && a.z != b.z ? a.z < b.z : a.y < b.y;
}

// Merge path: how many of the first `count` records of two merged runs come from the left one.
// The left run starts at `left`, and the right one follows it.
#define FIND_SPLIT(split, record_at, left, left_length, right_length, count)                     \
    uint split = count - min(count, right_length);                                               \
    for (uint high = min(count, left_length); split < high;) {                                   \
        const uint middle = (split + high) / 2;                                                  \
        const uint rival = left + left_length + (count - 1 - middle);                            \
        if (has_smaller_key(record_at(rival), record_at(left + middle))) high = middle;          \
        else split = middle + 1;                                                                 \
    }

// Two neighbouring sorted runs of a row, which a pass merges. The row's end may cut them short.
struct Pair {
    uint start;
    uint left_length;
    uint right_length;
};

Pair pair_around(const uint column, const uint run_length, const uint columns) {
    const uint start = column - column % (2 * run_length);
    const uint left_length = min(run_length, columns - start);
    return Pair(start, left_length, min(run_length, columns - start - left_length));
}
