// A group's records in shared memory, and merging runs of them into each thread's registers.
#include "records.glsl"

void write(const uint row, const uint column, const Record record) {}

const uint TILE = THREADS * ITEMS;
shared uvec2 tile[TILE];
shared uint tile_high_words[WIDE_KEYS ? TILE : 1];

Record held[ITEMS];

Record from_tile(const uint place) {
    return Record(tile[place], WIDE_KEYS ? tile_high_words[place] : 0);
}

void to_tile(const uint place, const Record record) {
    tile[place] = record.xy;
    if (WIDE_KEYS) tile_high_words[place] = record.z;
}

// Replaces the tile with what the threads hold, each thread's records together.
void held_to_tile() {
    barrier();
    [[unroll]] for (uint i = 0; i < ITEMS; i++) {
        to_tile(gl_LocalInvocationIndex * ITEMS + i, held[i]);
    }
    barrier();
}

// Holds the records that follow the first `skipped` when the pair, in the tile, is merged.
void merge_into_held(const Pair pair, const uint skipped) {
    FIND_SPLIT(split, from_tile, pair.start, pair.left_length, pair.right_length, skipped)
    const uint left_end = pair.start + pair.left_length;
    const uint right_end = left_end + pair.right_length;
    uint left = pair.start + split;
    uint right = left_end + skipped - split;
    Record a = from_tile(min(left, TILE - 1));
    Record b = from_tile(min(right, TILE - 1));
    [[unroll]] for (uint i = 0; i < ITEMS; i++) {
        const bool goes_first = has_smaller_key(b, a);
        const bool takes_right = right < right_end && (left >= left_end || goes_first);
        held[i] = takes_right ? b : a;
        left += uint(!takes_right);
        right += uint(takes_right);
        const Record next = from_tile(min(takes_right ? right : left, TILE - 1));
        a = takes_right ? a : next;
        b = takes_right ? next : b;
    }
}
