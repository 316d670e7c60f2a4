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
const bool SKIPS_INNER_TESTS = true;
#include "matmul.glsl"

layout(constant_id = 8) const uint MATRIX_ROWS = 16;
layout(constant_id = 9) const uint MATRIX_COLUMNS = 16;
layout(constant_id = 10) const uint MATRIX_TERMS = 16;
layout(constant_id = 11) const uint SUBGROUP_SIZE = 32;
layout(constant_id = 12) const uint BLOCK_ROWS = 32;
layout(constant_id = 13) const uint BLOCK_COLUMNS = 32;
layout(constant_id = 14) const uint SHARED_VECTORS = 1;
layout(constant_id = 15) const uint RESULT_LANES = 4;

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
const uint RESULT_PITCH = BLOCK_COLUMNS / 4 + 1;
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

// A strip is one row of this subgroup's matrices, which lies in `stage` from `start` on.
const uint PIECES_PER_ROW = BLOCK_COLUMNS / RESULT_LANES;
const uint STRIP_PIECES = MATRIX_ROWS * PIECES_PER_ROW;

void hand_over_pieces(const Tile tile, const uint start, const uint first_row, const uint done) {
    const uvec4 piece = done + four_steps(SUBGROUP_SIZE) + gl_SubgroupInvocationID;
    const uvec4 row = piece % STRIP_PIECES / PIECES_PER_ROW;
    const uvec4 column = piece % PIECES_PER_ROW * RESULT_LANES;
    PIECES pieces;
    [[unroll]] for (uint i = 0; i < 4; i++) {
        const uint vector = start + row[i] * RESULT_PITCH + column[i] / 4;
        if (RESULT_LANES == 4) pieces[i] = as_sums(stage[vector]);
        else pieces[i] = as_sums(uvec4(stage[vector][column[i] % 4]));
    }
    // A small strip has fewer than four pieces for each thread.
    const bvec4 exists = lessThan(four_steps(SUBGROUP_SIZE), uvec4(STRIP_PIECES));
    hand_over(tile, block.x + first_row + row, block.y + column, RESULT_LANES, pieces, exists);
}

void hand_over_strip(const Tile tile, const uint start, const uint first_row) {
    if (UNROLLS) {
        for (uint done = 0; done < STRIP_PIECES; done += 4 * SUBGROUP_SIZE) {
            hand_over_pieces(tile, start, first_row, done);
        }
    } else {
        [[dont_unroll]] for (uint done = 0; done < STRIP_PIECES; done += SUBGROUP_SIZE) {
            hand_over_pieces(tile, start, first_row, done);
        }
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

    const uint strip = gl_SubgroupID * MATRIX_ROWS * RESULT_PITCH;
    [[unroll]] for (uint i = 0; i < DOWN; i++) {
        [[unroll]] for (uint j = 0; j < ACROSS; j++) {
            const uint start = strip + j * MATRIX_COLUMNS / 4;
            coopMatStore(sums[0][j], stage, start, RESULT_PITCH, ROW_MAJOR);
            // The rows move up, so that no index is `i`. A driver may not unroll the outer loop
            // around a long hook, and would then keep the sums in memory all along K.
            [[unroll]] for (uint next = 1; next < DOWN; next++) sums[next - 1][j] = sums[next][j];
        }
        subgroup_barrier();
        hand_over_strip(tile, strip, i * MATRIX_ROWS);
        subgroup_barrier();
    }
}
