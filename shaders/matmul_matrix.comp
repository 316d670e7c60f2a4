#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
// The float16 matrix product on the matrix units, summed in float32.
//
// Slices of both operands pass through shared memory as they lie in the buffer, eight values at a
// time. Each subgroup sums a block of cooperative matrices. Which thread holds which element of
// those is unspecified, so results go through shared memory on their way to the hook.
#define VECTOR uvec4
const uint LANES = 8;
#include "matmul.glsl"

layout(constant_id = 7) const uint MATRIX_ROWS = 16;
layout(constant_id = 8) const uint MATRIX_COLUMNS = 16;
layout(constant_id = 9) const uint MATRIX_DEPTH = 16;
layout(constant_id = 10) const uint SUBGROUP_SIZE = 32;
layout(constant_id = 11) const uint BLOCK_ROWS = 32;
layout(constant_id = 12) const uint BLOCK_COLUMNS = 32;
// With two buffers that take turns, a slice costs one barrier instead of two.
layout(constant_id = 13) const uint BUFFERS = 1;
layout(constant_id = 14) const uint SHARED_VECTORS = 1;
layout(constant_id = 15) const uint RESULT_LANES = 4;

void write(const uint layer, const uint row, const uint column, const vec4 values) {}

#define MatrixA coopmat<float16_t, gl_ScopeSubgroup, MATRIX_ROWS, MATRIX_DEPTH, gl_MatrixUseA>
#define MatrixB coopmat<float16_t, gl_ScopeSubgroup, MATRIX_DEPTH, MATRIX_COLUMNS, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, MATRIX_ROWS, MATRIX_COLUMNS, gl_MatrixUseAccumulator>
#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor
#define COLUMN_MAJOR gl_CooperativeMatrixLayoutColumnMajor

const uint DOWN = BLOCK_ROWS / MATRIX_ROWS;
const uint ACROSS = BLOCK_COLUMNS / MATRIX_COLUMNS;

// One spare vector on each line keeps a matrix's lines in different banks.
const uint A_PITCH = (A_ALONG_K ? TILE_DEPTH : TILE_ROWS) / LANES + 1;
const uint B_PITCH = (B_ALONG_K ? TILE_DEPTH : TILE_COLUMNS) / LANES + 1;
const uint A_VECTORS = (A_ALONG_K ? TILE_ROWS : TILE_DEPTH) * A_PITCH;
const uint B_VECTORS = (B_ALONG_K ? TILE_COLUMNS : TILE_DEPTH) * B_PITCH;
const uint RESULT_PITCH = BLOCK_COLUMNS / 4 + 1;
shared uvec4 stage[SHARED_VECTORS];

Sums sums[DOWN][ACROSS];

void stash(const uint start) {
    [[unroll]] for (uint i = 0; i < TILE_ROWS * TILE_DEPTH / LANES / THREADS; i++) {
        const uvec2 at = place_in_tile(i, A_ALONG_K, TILE_ROWS, LANES);
        stage[start + at.x * A_PITCH + at.y / LANES] = fetched_a[i];
    }
    [[unroll]] for (uint i = 0; i < TILE_COLUMNS * TILE_DEPTH / LANES / THREADS; i++) {
        const uvec2 at = place_in_tile(i, B_ALONG_K, TILE_COLUMNS, LANES);
        stage[start + A_VECTORS + at.x * B_PITCH + at.y / LANES] = fetched_b[i];
    }
}

void multiply_slices(const uint start, const uvec2 block) {
    [[unroll]] for (uint k = 0; k < TILE_DEPTH; k += MATRIX_DEPTH) {
        MatrixA a[DOWN];
        [[unroll]] for (uint i = 0; i < DOWN; i++) {
            const uint row = block.x + i * MATRIX_ROWS;
            if (A_ALONG_K) coopMatLoad(a[i], stage, start + row * A_PITCH + k / LANES, A_PITCH, ROW_MAJOR);
            else coopMatLoad(a[i], stage, start + k * A_PITCH + row / LANES, A_PITCH, COLUMN_MAJOR);
        }
        [[unroll]] for (uint j = 0; j < ACROSS; j++) {
            const uint column = block.y + j * MATRIX_COLUMNS;
            const uint slice = start + A_VECTORS;
            MatrixB b;
            if (B_ALONG_K) coopMatLoad(b, stage, slice + column * B_PITCH + k / LANES, B_PITCH, COLUMN_MAJOR);
            else coopMatLoad(b, stage, slice + k * B_PITCH + column / LANES, B_PITCH, ROW_MAJOR);
            [[unroll]] for (uint i = 0; i < DOWN; i++) sums[i][j] = coopMatMulAdd(a[i], b, sums[i][j]);
        }
    }
}

void subgroup_barrier() {
    controlBarrier(
        gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease
    );
}

// Hands one row of matrices, which lies in `stage` from `start` on, to the hook.
void write_strip(const uint start, const uint layer, const uvec2 corner) {
    const uint per_row = BLOCK_COLUMNS / RESULT_LANES;
    for (uint i = 0; i < MATRIX_ROWS * per_row / SUBGROUP_SIZE; i++) {
        const uint piece = i * SUBGROUP_SIZE + gl_SubgroupInvocationID;
        const uvec2 at = uvec2(piece / per_row, piece % per_row * RESULT_LANES);
        const uint vector = start + at.x * RESULT_PITCH + at.y / 4;
        const uvec4 bits = RESULT_LANES == 4 ? stage[vector] : uvec4(stage[vector][at.y % 4]);
        if (all(lessThan(corner + at, uvec2(rows, columns)))) {
            write(layer, corner.x + at.x, corner.y + at.y, uintBitsToFloat(bits));
        }
    }
}

void main() {
    const Tile tile = own_tile();
    if (tile.layer >= layers) return;
    const uint blocks_across = TILE_COLUMNS / BLOCK_COLUMNS;
    const uvec2 block = uvec2(
        gl_SubgroupID / blocks_across * BLOCK_ROWS, gl_SubgroupID % blocks_across * BLOCK_COLUMNS
    );

    [[unroll]] for (uint i = 0; i < DOWN; i++) {
        [[unroll]] for (uint j = 0; j < ACROSS; j++) sums[i][j] = Sums(0.0);
    }

    uint start = 0;
    fetch(tile, tile.first_k);
    [[dont_unroll]] for (uint k = tile.first_k; k < tile.end_k; k += TILE_DEPTH) {
        stash(start);
        barrier();
        if (k + TILE_DEPTH < tile.end_k) fetch(tile, k + TILE_DEPTH);
        multiply_slices(start, block);
        if (BUFFERS == 1) barrier();
        else start = A_VECTORS + B_VECTORS - start;
    }
    if (BUFFERS == 2) barrier();

    const uint strip = gl_SubgroupID * MATRIX_ROWS * RESULT_PITCH;
    [[unroll]] for (uint i = 0; i < DOWN; i++) {
        [[unroll]] for (uint j = 0; j < ACROSS; j++) {
            coopMatStore(sums[i][j], stage, strip + j * MATRIX_COLUMNS / 4, RESULT_PITCH, ROW_MAJOR);
        }
        subgroup_barrier();
        write_strip(strip, tile.layer, uvec2(tile.row + i * MATRIX_ROWS, tile.column) + block);
        subgroup_barrier();
    }
}
