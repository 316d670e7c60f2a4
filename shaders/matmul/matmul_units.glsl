// The matrix product on the matrix units. Before including this, define the types FACTOR and SUM,
// FACTORS_PER_ELEMENT of two bytes, LANES, and `as_sums`, which takes the bits of four sums.
//
// Slices of both operands pass through shared memory as they lie in the buffer, a vector at a
// time. Each subgroup sums a block of cooperative matrices. Which thread holds which element of
// those is unspecified, so results go through shared memory on their way to the hook.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#define VECTOR uvec4
#include "matmul.glsl"

layout(constant_id = 8) const uint MATRIX_ROWS = 16;
layout(constant_id = 9) const uint MATRIX_COLUMNS = 16;
layout(constant_id = 10) const uint MATRIX_TERMS = 16;
layout(constant_id = 11) const uint SUBGROUP_SIZE = 32;
layout(constant_id = 12) const uint BLOCK_ROWS = 32;
layout(constant_id = 13) const uint BLOCK_COLUMNS = 32;
layout(constant_id = 14) const uint SHARED_VECTORS = 1;
layout(constant_id = 15) const uint RESULT_LANES = 4;
layout(constant_id = 21) const uint STRIP_ROWS = 16; // of a block, which leave together

#define MatrixA coopmat<FACTOR, gl_ScopeSubgroup, MATRIX_ROWS, MATRIX_TERMS, gl_MatrixUseA>
#define MatrixB coopmat<FACTOR, gl_ScopeSubgroup, MATRIX_TERMS, MATRIX_COLUMNS, gl_MatrixUseB>
#define Sums coopmat<SUM, gl_ScopeSubgroup, MATRIX_ROWS, MATRIX_COLUMNS, gl_MatrixUseAccumulator>
#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor
#define COLUMN_MAJOR gl_CooperativeMatrixLayoutColumnMajor

const uint MATRIX_DEPTH = MATRIX_TERMS / FACTORS_PER_ELEMENT;
const uint DOWN = BLOCK_ROWS / MATRIX_ROWS;
const uint ACROSS = BLOCK_COLUMNS / MATRIX_COLUMNS;

// One spare vector on each line keeps a matrix's lines in different banks.
const uint A_PITCH = (A_ALONG_K ? TILE_DEPTH : TILE_ROWS) / LANES + 1;
const uint B_PITCH = (B_ALONG_K ? TILE_DEPTH : TILE_COLUMNS) / LANES + 1;
const uint B_START = (A_ALONG_K ? TILE_ROWS : TILE_DEPTH) * A_PITCH;
const uint RESULT_PITCH = BLOCK_COLUMNS / 4 + 2;
shared uvec4 stage[SHARED_VECTORS];

Sums sums[DOWN][ACROSS];
uvec2 block; // where this subgroup's sums lie in the tile

void stash() {
    [[unroll]] for (uint i = 0; i < A_FETCHES; i++) {
        const uvec2 at = place_in_tile(i, A_ALONG_K, TILE_ROWS, LANES);
        stage[at.x * A_PITCH + at.y / LANES] = fetched_a[i];
    }
    [[unroll]] for (uint i = 0; i < B_FETCHES; i++) {
        const uvec2 at = place_in_tile(i, B_ALONG_K, TILE_COLUMNS, LANES);
        stage[B_START + at.x * B_PITCH + at.y / LANES] = fetched_b[i];
    }
}

// Where the element at `position` across a slice and at depth `k` lies in it.
uint offset_of(const bool along_k, const uint pitch, const uint position, const uint k) {
    return along_k ? position * pitch + k / LANES : k * pitch + position / LANES;
}

void multiply_slices() {
    const uint a_start = offset_of(A_ALONG_K, A_PITCH, block.x, 0);
    const uint b_start = offset_of(B_ALONG_K, B_PITCH, block.y, 0) + B_START;
    [[unroll]] for (uint k = 0; k < TILE_DEPTH; k += MATRIX_DEPTH) {
        MatrixB b[ACROSS];
        [[unroll]] for (uint j = 0; j < ACROSS; j++) {
            const uint start = b_start + offset_of(B_ALONG_K, B_PITCH, j * MATRIX_COLUMNS, k);
            if (B_ALONG_K) coopMatLoad(b[j], stage, start, B_PITCH, COLUMN_MAJOR);
            else coopMatLoad(b[j], stage, start, B_PITCH, ROW_MAJOR);
        }
        [[unroll]] for (uint i = 0; i < DOWN; i++) {
            const uint start = a_start + offset_of(A_ALONG_K, A_PITCH, i * MATRIX_ROWS, k);
            MatrixA a;
            if (A_ALONG_K) coopMatLoad(a, stage, start, A_PITCH, ROW_MAJOR);
            else coopMatLoad(a, stage, start, A_PITCH, COLUMN_MAJOR);
            [[unroll]] for (uint j = 0; j < ACROSS; j++) {
                sums[i][j] = coopMatMulAdd(a, b[j], sums[i][j]);
            }
        }
    }
}

void subgroup_barrier() {
    controlBarrier(
        gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease
    );
}

// Neighbouring lanes take neighbouring pieces of a row.
const uint ROW_PIECES = BLOCK_COLUMNS / RESULT_LANES;
const uint LANES_ACROSS = ROW_PIECES < SUBGROUP_SIZE ? ROW_PIECES : SUBGROUP_SIZE;
const uint LANES_DOWN = SUBGROUP_SIZE / LANES_ACROSS;
const uint TURNS_ACROSS = ROW_PIECES / LANES_ACROSS;
const uint TURNS = TURNS_ACROSS * STRIP_ROWS / (LANES_DOWN * PIECES);

// Every index of `sums` is a constant, or a driver would keep them in memory all along K.
void store_strip(const uint first_row, const uint start) {
    [[unroll]] for (uint i = 0; i < DOWN; i++) {
        const uint row = i * MATRIX_ROWS % STRIP_ROWS;
        if (first_row + row != i * MATRIX_ROWS) continue;
        [[unroll]] for (uint j = 0; j < ACROSS; j++) {
            const uint at = start + row * RESULT_PITCH + j * MATRIX_COLUMNS / 4;
            coopMatStore(sums[i][j], stage, at, RESULT_PITCH, ROW_MAJOR);
        }
    }
}

void hand_over_strip(const Tile tile, const uint first_row, const uint start) {
    const uint down = gl_SubgroupInvocationID / LANES_ACROSS;
    const uint across = gl_SubgroupInvocationID % LANES_ACROSS;
    [[dont_unroll]] for (uint turn = 0; turn < TURNS; turn++) {
        const uint row = turn / TURNS_ACROSS * LANES_DOWN * PIECES + down;
        const uint column = (turn % TURNS_ACROSS * LANES_ACROSS + across) * RESULT_LANES;
        SUMS pieces[MOST_PIECES];
        [[unroll]] for (uint i = 0; i < PIECES; i++) {
            const uint vector = start + (row + i * LANES_DOWN) * RESULT_PITCH + column / 4;
            if (RESULT_LANES == 4) pieces[i] = as_sums(stage[vector]);
            else pieces[i] = as_sums(uvec4(stage[vector][column % 4]));
        }
        const uvec2 first = block + uvec2(first_row + row, column);
        hand_over(tile, first.x, LANES_DOWN, first.y, RESULT_LANES, pieces);
    }
}

void main() {
    const Tile tile = own_tile();
    if (tile.layer >= layers) return;
    const uint blocks_across = TILE_COLUMNS / BLOCK_COLUMNS;
    block = uvec2(
        gl_SubgroupID / blocks_across * BLOCK_ROWS, gl_SubgroupID % blocks_across * BLOCK_COLUMNS
    );

    [[unroll]] for (uint i = 0; i < DOWN; i++) {
        [[unroll]] for (uint j = 0; j < ACROSS; j++) sums[i][j] = Sums(SUM(0));
    }

    sum_over_k(tile);

    // One copy of the hook compiles soonest, and stays in the instruction cache.
    const uint start = gl_SubgroupID * STRIP_ROWS * RESULT_PITCH;
    [[dont_unroll]] for (uint row = 0; row < BLOCK_ROWS; row += STRIP_ROWS) {
        store_strip(row, start);
        subgroup_barrier();
        hand_over_strip(tile, row, start);
        subgroup_barrier();
    }
}
