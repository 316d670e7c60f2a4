// What the tiled matrix products share: which tile a group owns, and how operands are fetched.
//
// An operand is read along whichever axis is contiguous in memory, so its hook takes (batch, slow,
// fast): (row, k) or (k, row) for A, and (column, k) or (k, column) for B.
#include "kernel.glsl"

layout(constant_id = 1) const uint TILE_ROWS = 64;
layout(constant_id = 2) const uint TILE_COLUMNS = 64;
layout(constant_id = 3) const uint TILE_DEPTH = 16;
layout(constant_id = 4) const bool A_ALONG_K = true;
layout(constant_id = 5) const bool B_ALONG_K = false;
// Whether the depth is a whole number of tiles, so that no fetch needs a test.
layout(constant_id = 6) const bool EVEN_DEPTH = false;

layout(push_constant) uniform Parameters {
    uint rows;
    uint columns;
    uint depth;
    uint split_depth; // how much of K one group sums
    uint splits;
    uint layers; // batches times splits
};

// Groups that run together cover this many rows of tiles, so that they share operands in cache.
const uint BAND = 8;

struct Tile {
    uint layer;
    uint batch;
    uint row;
    uint column;
    uint first_k;
    uint end_k;
};

Tile own_tile() {
    const uint down = ceil_divide(rows, TILE_ROWS);
    const uint across = ceil_divide(columns, TILE_COLUMNS);
    const uint layer = group_index() / (down * across);
    const uint number = group_index() % (down * across);
    const uint band_start = number / (BAND * across) * BAND;
    const uint band_height = min(BAND, down - band_start);
    const uint in_band = number % (BAND * across);
    const uint first_k = layer % splits * split_depth;
    return Tile(
        layer,
        layer / splits,
        (band_start + in_band % band_height) * TILE_ROWS,
        in_band / band_height * TILE_COLUMNS,
        first_k,
        min(first_k + split_depth, depth)
    );
}

// The (slow, fast) position in an operand's tile of this thread's vector number `fetch`.
uvec2 place_in_tile(const uint fetch, const bool along_k, const uint width, const uint lanes) {
    const uint vector = fetch * THREADS + gl_LocalInvocationIndex;
    const uint per_line = (along_k ? TILE_DEPTH : width) / lanes;
    return uvec2(vector / per_line, vector % per_line * lanes);
}

// The same in the whole operand. Past the last row or column it repeats that one: what is computed
// from there is never written, so no fetch has to be skipped.
uvec2 place_in_operand(
    const uvec2 place, const bool along_k, const uint start, const uint size, const uint k,
    const uint lanes
) {
    return along_k
        ? uvec2(min(start + place.x, size - 1), k + place.y)
        : uvec2(k + place.x, min(start + place.y, (size - 1) / lanes * lanes));
}

// Fills `vectors` with this thread's share of the operand's tile at depth `k`; zeros past the end.
#define FETCH(vectors, read, ALONG_K, WIDTH, start, size)                                        \
    [[unroll]] for (uint i = 0; i < WIDTH * TILE_DEPTH / LANES / THREADS; i++) {                 \
        const uvec2 place = place_in_tile(i, ALONG_K, WIDTH, LANES);                             \
        const uvec2 at = place_in_operand(place, ALONG_K, start, size, k, LANES);                \
        vectors[i] = VECTOR(0);                                                                  \
        if (EVEN_DEPTH || (ALONG_K ? at.y : at.x) < depth) vectors[i] = read(tile.batch, at.x, at.y); \
    }

VECTOR read_a(const uint batch, const uint slow, const uint fast) { return VECTOR(0); }
VECTOR read_b(const uint batch, const uint slow, const uint fast) { return VECTOR(0); }

VECTOR fetched_a[TILE_ROWS * TILE_DEPTH / LANES / THREADS];
VECTOR fetched_b[TILE_COLUMNS * TILE_DEPTH / LANES / THREADS];

// Starts the loads of the next slice, which then overlap the arithmetic on the current one.
void fetch(const Tile tile, const uint k) {
    FETCH(fetched_a, read_a, A_ALONG_K, TILE_ROWS, tile.row, rows)
    FETCH(fetched_b, read_b, B_ALONG_K, TILE_COLUMNS, tile.column, columns)
}
