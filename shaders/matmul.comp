#version 450
#extension GL_GOOGLE_include_directive : require
// The register-tiled matrix product, in float32.
//
// Slices of both operands pass through shared memory with k outermost, in two buffers that take
// turns. Each thread sums a few 4 x 4 blocks of the result, spread out so that neighbouring
// threads read neighbouring vectors.
#define VECTOR vec4
const uint LANES = 4;
#include "matmul.glsl"

layout(constant_id = 7) const uint BLOCKS_DOWN = 2;
layout(constant_id = 8) const uint BLOCKS_ACROSS = 2;
layout(constant_id = 9) const uint UNROLLED_DEPTH = 1;

void write(const uint layer, const uint row, const uint column, const vec4 values) {}

const uint THREADS_DOWN = TILE_ROWS / 4 / BLOCKS_DOWN;
const uint THREADS_ACROSS = TILE_COLUMNS / 4 / BLOCKS_ACROSS;
// Neighbouring threads form patches this wide, which read fewer distinct vectors than a line would.
const uint PATCH_WIDTH = 8;

// One spare vector on each line spreads the transposing stores over the banks.
const uint A_PITCH = TILE_ROWS / 4 + 1;
const uint B_PITCH = TILE_COLUMNS / 4 + 1;
shared vec4 slice_a[2 * TILE_DEPTH * A_PITCH];
shared vec4 slice_b[2 * TILE_DEPTH * B_PITCH];

#define STASH(slice, PITCH, vectors, ALONG_K, WIDTH)                                             \
    [[unroll]] for (uint i = 0; i < WIDTH * TILE_DEPTH / LANES / THREADS; i++) {                 \
        const uvec2 at = place_in_tile(i, ALONG_K, WIDTH, LANES);                                \
        if (ALONG_K) {                                                                           \
            [[unroll]] for (uint lane = 0; lane < LANES; lane++) {                               \
                slice[(first_line + at.y + lane) * PITCH + at.x / 4][at.x % 4] = vectors[i][lane]; \
            }                                                                                    \
        } else {                                                                                 \
            slice[(first_line + at.x) * PITCH + at.y / 4] = vectors[i];                          \
        }                                                                                        \
    }

void stash(const uint first_line) {
    STASH(slice_a, A_PITCH, fetched_a, A_ALONG_K, TILE_ROWS)
    STASH(slice_b, B_PITCH, fetched_b, B_ALONG_K, TILE_COLUMNS)
}

vec4 sums[BLOCKS_DOWN * 4][BLOCKS_ACROSS];

void multiply_lines(const uint first_line, const uint down, const uint across) {
    [[unroll]] for (uint k = 0; k < UNROLLED_DEPTH; k++) {
        vec4 a[BLOCKS_DOWN];
        vec4 b[BLOCKS_ACROSS];
        [[unroll]] for (uint i = 0; i < BLOCKS_DOWN; i++) {
            a[i] = slice_a[(first_line + k) * A_PITCH + i * THREADS_DOWN + down];
        }
        [[unroll]] for (uint j = 0; j < BLOCKS_ACROSS; j++) {
            b[j] = slice_b[(first_line + k) * B_PITCH + j * THREADS_ACROSS + across];
        }
        [[unroll]] for (uint i = 0; i < BLOCKS_DOWN * 4; i++) {
            [[unroll]] for (uint j = 0; j < BLOCKS_ACROSS; j++) {
                sums[i][j] = fma(vec4(a[i / 4][i % 4]), b[j], sums[i][j]);
            }
        }
    }
}

void main() {
    const Tile tile = own_tile();
    if (tile.layer >= layers) return;
    const uint thread = gl_LocalInvocationIndex;
    const uint down = thread / PATCH_WIDTH % THREADS_DOWN;
    const uint across = thread / (PATCH_WIDTH * THREADS_DOWN) * PATCH_WIDTH + thread % PATCH_WIDTH;

    [[unroll]] for (uint i = 0; i < BLOCKS_DOWN * 4; i++) {
        [[unroll]] for (uint j = 0; j < BLOCKS_ACROSS; j++) sums[i][j] = vec4(0);
    }

    uint first_line = 0;
    fetch(tile, tile.first_k);
    [[dont_unroll]] for (uint k = tile.first_k; k < tile.end_k; k += TILE_DEPTH) {
        stash(first_line);
        barrier();
        if (k + TILE_DEPTH < tile.end_k) fetch(tile, k + TILE_DEPTH);
        if (UNROLLED_DEPTH == TILE_DEPTH) {
            multiply_lines(first_line, down, across);
        } else {
            [[dont_unroll]] for (uint line = 0; line < TILE_DEPTH; line += UNROLLED_DEPTH) {
                multiply_lines(first_line + line, down, across);
            }
        }
        first_line ^= TILE_DEPTH;
    }

    [[unroll]] for (uint i = 0; i < BLOCKS_DOWN * 4; i++) {
        const uint row = tile.row + (i / 4 * THREADS_DOWN + down) * 4 + i % 4;
        [[unroll]] for (uint j = 0; j < BLOCKS_ACROSS; j++) {
            const uint column = tile.column + (j * THREADS_ACROSS + across) * 4;
            if (row < rows && column < columns) write(tile.layer, row, column, sums[i][j]);
        }
    }
}
