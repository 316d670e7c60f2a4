// What the attention kernels share. A group takes one tile of a head's result and walks one
// segment of the keys in blocks. For each query it keeps the largest score so far, and the sums of
// the weights and of the weighted values relative to that score (Dao et al., FlashAttention).
#include "kernel.glsl"
#include "weights.glsl"

const uint NO_MASK = 0;
const uint BOOLEAN_MASK = 1;
const uint ADDITIVE_MASK = 2;

layout(constant_id = 2) const uint MASK = NO_MASK;
layout(constant_id = 3) const bool CAUSAL = false;
layout(constant_id = 4) const bool SEGMENTED = false; // `attention_merge.comp` finishes the work
layout(constant_id = 5) const uint TILE_QUERIES = 32;
layout(constant_id = 6) const uint TILE_COLUMNS = 32;
layout(constant_id = 7) const uint BLOCK_KEYS = 32;
layout(constant_id = 8) const uint HEAD_SIZE = 32;
layout(constant_id = 9) const uint VALUE_SIZE = 32;
layout(constant_id = 16) const uint TILE_HEADS = 1; // which share their keys and values

layout(push_constant) uniform Parameters {
    float scale;
    uint batches;
    uint heads;
    uint queries;
    uint first_query; // where this dispatch's queries start in the sequence
    uint keys;
    uint segment_length; // 0 where the segments take turns at the blocks
    uint segments;
};

vec4 read_mask(const uint batch, const uint head, const uint query, const uint key) {
    return vec4(0);
}
void write(const uint batch, const uint query, const uint head, const uint column,
           const vec4 values) {}
void write_partial(const uint segment, const uint batch, const uint query, const uint head,
                   const uint column, const vec4 values) {}

struct Tile {
    uint batch;
    uint segment;
    uint head; // the first, as are the query, the column and the key
    uint query;
    uint column;
    uint key;
    uint end_key;
};
Tile tile;

uint take_digit(inout uint number, const uint base) {
    const uint digit = number % base;
    number /= base;
    return digit;
}

// False for a group beyond the last. Late queries go first: under a causal mask they take longest.
bool find_tile() {
    const uint query_tiles = ceil_divide(queries, TILE_QUERIES);
    uint number = group_index();
    tile.column = take_digit(number, ceil_divide(VALUE_SIZE, TILE_COLUMNS)) * TILE_COLUMNS;
    tile.query = (query_tiles - 1 - take_digit(number, query_tiles)) * TILE_QUERIES;
    tile.segment = take_digit(number, segments);
    tile.head = take_digit(number, heads / TILE_HEADS) * TILE_HEADS;
    tile.batch = number;
    tile.key = tile.segment * segment_length;
    tile.end_key = segment_length == 0 ? keys : min(tile.key + segment_length, keys);
    if (CAUSAL) {
        tile.end_key = min(tile.end_key, first_query + min(tile.query + TILE_QUERIES, queries));
    }
    return tile.batch < batches;
}

// A tile has a row for each of its queries and heads. Queries past the end repeat the last, and are
// not kept.
uint query_of(const uint row) { return tile.query + row / TILE_HEADS; }
uint query_at(const uint row) { return min(query_of(row), queries - 1); }
uint head_at(const uint row) { return tile.head + row % TILE_HEADS; }

uint end_key_of(const uint row) {
    return CAUSAL ? min(first_query + query_of(row) + 1, tile.end_key) : tile.end_key;
}

bool hides(const float mask) { return MASK == BOOLEAN_MASK ? mask == 0 : is_minus_infinity(mask); }

float masked(const float score, const float mask) {
    if (MASK == BOOLEAN_MASK) return mask != 0 ? score : -INFINITY;
    return score + mask;
}

// Takes four neighbouring sums of one query. A segment's row ends in its largest score and total.
void finish(const uint row, const uint tile_column, const vec4 sums, const float largest,
            const float total) {
    const uint query = query_of(row), head = head_at(row);
    const uint column = tile.column + tile_column;
    if (query >= queries || column >= VALUE_SIZE) return;
    if (SEGMENTED) {
        write_partial(tile.segment, tile.batch, query, head, column, sums);
        if (column == 0) {
            const uint end = ceil_divide(VALUE_SIZE, 4) * 4;
            write_partial(tile.segment, tile.batch, query, head, end, vec4(largest, total, 0, 0));
        }
    } else {
        write(tile.batch, query, head, column, averaged(sums, total));
    }
}
