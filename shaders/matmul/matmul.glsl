// What the tiled matrix products share: which tile a group owns, and how operands are fetched.
//
// Before including this, define VECTOR and its number of LANES. With BYTES, an element is a few
// signed bytes that are neighbours along K, and the sums are integers.
//
// An operand is read along whichever axis is contiguous in memory, so its hook takes (batch, slow,
// fast): (row, k) or (k, row) for A, and (column, k) or (k, column) for B.
#include "kernel.glsl"

#ifdef BYTES
#define SUMS ivec4
#else
#define SUMS vec4
#endif

layout(constant_id = 1) const uint TILE_ROWS = 64;
layout(constant_id = 2) const uint TILE_COLUMNS = 64;
layout(constant_id = 3) const uint TILE_DEPTH = 16;
layout(constant_id = 4) const bool A_ALONG_K = true;
layout(constant_id = 5) const bool B_ALONG_K = false;
// Whether the depth is a whole number of tiles, so that no fetch needs a test.
layout(constant_id = 6) const bool EVEN_DEPTH = false;
// How many pieces of the result the `write` hook takes at once.
layout(constant_id = 7) const uint PIECES = 1;
layout(constant_id = 19) const bool B_IS_PACKED = false;
// Whether a slice's arithmetic is so little code that the last slice can have a copy of its own.
layout(constant_id = 20) const bool REPEATS_ARITHMETIC = false;

layout(push_constant) uniform Parameters {
    uint rows;
    uint columns;
    uint depth;
    uint split_depth; // how much of K one group sums
    uint splits;
    uint layers; // batches times splits
#ifdef BYTES
    uint terms; // the depth in bytes
#endif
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
// THREADS must be whole lines. A compiler then sees that all of a thread's fetches have the same
// `fast`, and a convolution finds its place in the window once for all of them.
uvec2 place_in_tile(const uint fetch, const bool along_k, const uint width, const uint lanes) {
    const uint per_line = (along_k ? TILE_DEPTH : width) / lanes;
    uint line = gl_LocalInvocationIndex / per_line;
    // Eight threads store at once. If they span two padded lines, those must be four apart, or two
    // of the threads would meet in one bank.
    if (lanes == 8 && per_line == 4) line = line / 8 * 8 + line % 2 * 4 + line % 8 / 2;
    return uvec2(fetch * (THREADS / per_line) + line, gl_LocalInvocationIndex % per_line * lanes);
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
#define FETCH(TYPE, vectors, read, ALONG_K, WIDTH, start, size)                                  \
    [[unroll]] for (uint i = 0; i < WIDTH * TILE_DEPTH / LANES / THREADS; i++) {                 \
        const uvec2 place = place_in_tile(i, ALONG_K, WIDTH, LANES);                             \
        const uvec2 at = place_in_operand(place, ALONG_K, start, size, k, LANES);                \
        vectors[i] = TYPE(0);                                                                    \
        const bool exists = is_whole || (ALONG_K ? at.y : at.x) < depth;                         \
        if (exists) vectors[i] = read(tile.batch, at.x, at.y);                                   \
    }

VECTOR read_a(const uint batch, const uint slow, const uint fast) { return VECTOR(0); }
VECTOR read_b(const uint batch, const uint slow, const uint fast) { return VECTOR(0); }
// A packed B is fetched as bits, and unpacked only when its turn comes: that waits for the loads.
uvec4 read_packed_b(const uint batch, const uint column, const uint k) { return uvec4(0); }
VECTOR unpack_b(const uvec4 bits) { return VECTOR(0); }

const uint A_FETCHES = TILE_ROWS * TILE_DEPTH / LANES / THREADS;
const uint B_FETCHES = TILE_COLUMNS * TILE_DEPTH / LANES / THREADS;
VECTOR fetched_a[A_FETCHES];
VECTOR fetched_b[B_FETCHES];
uvec4 packed_b[B_FETCHES];

#ifdef BYTES
#include "masks.glsl"
#include "zero_points.glsl"
#else
#define fetch_masks(tile, k, is_whole)
#define apply_masks()
#define start_totals(tile)
#define add_to_totals()
#define finish_totals()
#endif

// The hook takes several pieces of one column at once, so that its own loads for all of them (a
// residual) are in flight together: drivers do not move a load ahead of an earlier store.
// Like the fetches, a piece past the end repeats the last row or column, and is not `wanted`.
const uint MOST_PIECES = 8;
void write(
    const uint layer, const uint row[MOST_PIECES], const uint column,
    const bool wanted[MOST_PIECES], const SUMS pieces[MOST_PIECES]
) {}

// Each piece is `lanes` sums that lie side by side. The row and the column are the tile's own.
void hand_over(
    const Tile tile, const uint first_row, const uint row_step, const uint column, const uint lanes,
    SUMS pieces[MOST_PIECES]
) {
    const uint end_row = tile.column + column < columns ? rows : 0;
    uint row[MOST_PIECES];
    bool wanted[MOST_PIECES];
    [[unroll]] for (uint i = 0; i < PIECES; i++) {
        const uint in_tile = first_row + i * row_step;
#ifdef BYTES
        pieces[i] -= excess(in_tile, column, lanes);
#endif
        row[i] = min(tile.row + in_tile, rows - 1);
        wanted[i] = tile.row + in_tile < end_row;
    }
    const uint last_column = (columns - 1) / lanes * lanes;
    write(tile.layer, row, min(tile.column + column, last_column), wanted, pieces);
}

// A slice that `is_whole` needs no tests, whose branches would keep its loads apart.
void fetch(const Tile tile, const uint k, const bool is_whole) {
    FETCH(VECTOR, fetched_a, read_a, A_ALONG_K, TILE_ROWS, tile.row, rows)
    if (B_IS_PACKED) {
        FETCH(uvec4, packed_b, read_packed_b, B_ALONG_K, TILE_COLUMNS, tile.column, columns)
    } else {
        FETCH(VECTOR, fetched_b, read_b, B_ALONG_K, TILE_COLUMNS, tile.column, columns)
    }
    fetch_masks(tile, k, is_whole);
}

// Each kernel has its own: from the fetched vectors to shared memory, and from there to its sums.
void stash();
void multiply_slices();

void take_fetched() {
    if (B_IS_PACKED) {
        [[unroll]] for (uint i = 0; i < B_FETCHES; i++) fetched_b[i] = unpack_b(packed_b[i]);
    }
    apply_masks();
    stash();
    add_to_totals();
}

void multiply_between_barriers() {
    barrier();
    multiply_slices();
    barrier();
}

// The loads of the next slice overlap the arithmetic on this one.
void sum_over_k(const Tile tile) {
    const uint last_k = (tile.end_k - 1) / TILE_DEPTH * TILE_DEPTH;
    // A last slice that may be ragged comes first, so that the loop has only whole ones.
    const bool starts_last = REPEATS_ARITHMETIC && !EVEN_DEPTH;
    fetch(tile, starts_last ? last_k : tile.first_k, EVEN_DEPTH);
    start_totals(tile);
    if (REPEATS_ARITHMETIC) {
        // No fetch outlives its turn, which spares a driver copying them all between turns.
        take_fetched();
        [[dont_unroll]] for (uint k = tile.first_k; k < last_k; k += TILE_DEPTH) {
            fetch(tile, starts_last ? k : k + TILE_DEPTH, true);
            multiply_between_barriers();
            take_fetched();
        }
        multiply_between_barriers();
    } else {
        // The last slice is fetched twice: around a branch, drivers schedule the loads late.
        [[dont_unroll]] for (uint k = tile.first_k; k <= last_k; k += TILE_DEPTH) {
            take_fetched();
            fetch(tile, min(k + TILE_DEPTH, last_k), EVEN_DEPTH);
            multiply_between_barriers();
        }
    }
    finish_totals();
}
