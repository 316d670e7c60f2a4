// The register-tiled matrix product. Before including this, define VECTOR, `multiply_add`, and
// IS_SHORT_STEP: whether that is so little code that a whole slice can be unrolled.
//
// Slices of both operands pass through shared memory, one line for each k. Each thread sums a few
// 4 x 4 blocks of the result, spread out so that neighbouring threads read neighbouring vectors.
const uint LANES = 4;
#define VECTOR_WORDS LANES
#include "matmul.glsl"

layout(constant_id = 8) const uint BLOCKS_DOWN = 2;
layout(constant_id = 9) const uint BLOCKS_ACROSS = 2;
// Some compilers need a second register for each sum in an unrolled slice. Software drivers take
// seconds to compile one, and gain nothing by it.
layout(constant_id = 10) const bool KEEPS_LOOPS = false;

const uint THREADS_DOWN = TILE_ROWS / 4 / BLOCKS_DOWN;
const uint THREADS_ACROSS = TILE_COLUMNS / 4 / BLOCKS_ACROSS;
// Neighbouring threads form patches this wide, which read fewer distinct vectors than a line would.
const uint PATCH_WIDTH = 8;

// Every fourth line starts a little later, which spreads the transposing stores over the banks.
const uint SKEW = 32 / TILE_DEPTH;
shared VECTOR slice_a[TILE_DEPTH / 4 * (TILE_ROWS + SKEW)];
shared VECTOR slice_b[TILE_DEPTH / 4 * (TILE_COLUMNS + SKEW)];

uint line_start(const uint k, const uint width) { return k * (width / 4) + k / 4 * SKEW; }

#define STASH(slice, vectors, ALONG_K, WIDTH)                                                    \
    [[unroll]] for (uint i = 0; i < WIDTH * TILE_DEPTH / LANES / THREADS; i++) {                 \
        const uvec2 at = place_in_tile(i, ALONG_K, WIDTH, LANES);                                \
        if (ALONG_K) {                                                                           \
            const uint start = line_start(at.y, WIDTH) + at.x / 4;                               \
            [[unroll]] for (uint lane = 0; lane < LANES; lane++) {                               \
                slice[start + lane * (WIDTH / 4)][at.x % 4] = vectors[i][lane];                  \
            }                                                                                    \
        } else {                                                                                 \
            slice[line_start(at.x, WIDTH) + at.y / 4] = vectors[i];                              \
        }                                                                                        \
    }

void stash() {
    STASH(slice_a, fetched_a, A_ALONG_K, TILE_ROWS)
    STASH(slice_b, fetched_b, B_ALONG_K, TILE_COLUMNS)
}

SUMS sums[BLOCKS_DOWN * 4][BLOCKS_ACROSS];
// This thread's place among the threads of the tile.
uint down;
uint across;

void multiply_lines(const uint k) {
    VECTOR a[BLOCKS_DOWN];
    VECTOR b[BLOCKS_ACROSS];
    [[unroll]] for (uint i = 0; i < BLOCKS_DOWN; i++) {
        a[i] = slice_a[line_start(k, TILE_ROWS) + i * THREADS_DOWN + down];
    }
    [[unroll]] for (uint j = 0; j < BLOCKS_ACROSS; j++) {
        b[j] = slice_b[line_start(k, TILE_COLUMNS) + j * THREADS_ACROSS + across];
    }
    [[unroll]] for (uint i = 0; i < BLOCKS_DOWN * 4; i++) {
        [[unroll]] for (uint j = 0; j < BLOCKS_ACROSS; j++) {
            sums[i][j] = multiply_add(a[i / 4][i % 4], b[j], sums[i][j]);
        }
    }
}

void multiply_slices() {
    if (IS_SHORT_STEP && !KEEPS_LOOPS) {
        [[unroll]] for (uint k = 0; k < TILE_DEPTH; k++) multiply_lines(k);
    } else {
        [[dont_unroll]] for (uint k = 0; k < TILE_DEPTH; k++) multiply_lines(k);
    }
}

uint row_of(const uint i) { return (i / 4 * THREADS_DOWN + down) * 4 + i % 4; }
uint column_of(const uint j) { return (j * THREADS_ACROSS + across) * 4; }

// Every index of `sums` is a constant, or a driver would keep them in memory all along K.
void hand_over_blocks(const Tile tile) {
    [[dont_unroll]] for (uint turn = 0; turn < BLOCKS_DOWN * 4 / PIECES * BLOCKS_ACROSS; turn++) {
        SUMS pieces[MOST_PIECES];
        [[unroll]] for (uint i = 0; i < BLOCKS_DOWN * 4; i++) {
            [[unroll]] for (uint j = 0; j < BLOCKS_ACROSS; j++) {
                const uint own_turn = i / PIECES * BLOCKS_ACROSS + j;
                if (own_turn == 0 || own_turn == turn) pieces[i % PIECES] = sums[i][j];
            }
        }
        const uint row = row_of(turn / BLOCKS_ACROSS * PIECES);
        hand_over(tile, row, 1, column_of(turn % BLOCKS_ACROSS), 4, pieces);
    }
}

void main() {
    const Tile tile = own_tile();
    if (tile.layer >= layers) return;
    const uint thread = gl_LocalInvocationIndex;
    down = thread / PATCH_WIDTH % THREADS_DOWN;
    across = thread / (PATCH_WIDTH * THREADS_DOWN) * PATCH_WIDTH + thread % PATCH_WIDTH;

    [[unroll]] for (uint i = 0; i < BLOCKS_DOWN * 4; i++) {
        [[unroll]] for (uint j = 0; j < BLOCKS_ACROSS; j++) sums[i][j] = SUMS(0);
    }
    sum_over_k(tile);
    hand_over_blocks(tile);
}
