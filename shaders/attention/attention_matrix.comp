#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_shuffle : require
// float16 attention on matrix units. A subgroup holds ROWS queries and their sums in matrices.
// Which lane has which element of a matrix is unspecified, so the scores pass through shared
// memory, where each query has a team of lanes that turns them into weights.
#include "attention.glsl"

layout(constant_id = 1) const uint SUBGROUP = 32;
layout(constant_id = 10) const uint ROWS = 32;
layout(constant_id = 11) const uint DEPTH = 32; // the head's size, rounded up to whole matrices
layout(constant_id = 12) const uint TEAM = 1;
layout(constant_id = 13) const uint M = 16;
layout(constant_id = 14) const uint N = 16;
layout(constant_id = 15) const uint K = 16;

#define Left coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor
#define COLUMN_MAJOR gl_CooperativeMatrixLayoutColumnMajor

// These give eight float16 values, packed as in memory.
uvec4 read_query(const uint batch, const uint head, const uint query, const uint column) {
    return uvec4(0);
}
uvec4 read_key(const uint batch, const uint head, const uint key, const uint column) {
    return uvec4(0);
}
uvec4 read_value(const uint batch, const uint head, const uint key, const uint column) {
    return uvec4(0);
}

const uint ROW_MATRICES = ROWS / M;
const uint TEAMS = SUBGROUP / TEAM;
const uint OWN_ROWS = ROWS / TEAMS;
const uint OWN_KEYS = BLOCK_KEYS / TEAM;
const uint KEY_VECTORS = DEPTH / 8;
const uint VALUE_VECTORS = TILE_COLUMNS / 8;
const uint KEY_LOADS = (BLOCK_KEYS * KEY_VECTORS + THREADS - 1) / THREADS;
const uint VALUE_LOADS = (BLOCK_KEYS * VALUE_VECTORS + THREADS - 1) / THREADS;

// 16 spare bytes after each line spread the lines over the memory banks.
const uint KEY_PITCH = KEY_VECTORS + 1;
const uint VALUE_PITCH = VALUE_VECTORS + 1;
const uint WEIGHT_PITCH = BLOCK_KEYS / 8 + 1;
const uint SCORE_PITCH = ROWS + 4;
// The scores have a line for each key. A gap after every N keeps a team's lanes on different banks.
const uint SCORE_PLANE = N * SCORE_PITCH + 16;
const uint SUBGROUP_SCORES = BLOCK_KEYS / N * SCORE_PLANE;

shared uvec4 staged_keys[BLOCK_KEYS * KEY_PITCH];
shared uvec4 staged_values[BLOCK_KEYS * VALUE_PITCH];
shared uvec4 weights[TILE_QUERIES * WEIGHT_PITCH];
shared float scores[THREADS / SUBGROUP * SUBGROUP_SCORES];
shared float decays[TILE_QUERIES];

uint lane;
uint first_row;   // this subgroup's, in the tile
uint first_score; // where its part of `scores` starts
Left held_queries[ROW_MATRICES][DEPTH / K];
Sums sums[ROW_MATRICES][TILE_COLUMNS / N];
float largest[OWN_ROWS];
float total[OWN_ROWS]; // of this lane's keys
uvec4 next_keys[KEY_LOADS];
uvec4 next_values[VALUE_LOADS];

// lavapipe treats this as a barrier for the whole group, so no subgroup may skip one.
void share_in_subgroup() {
    controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared,
                   gl_SemanticsAcquireRelease);
}

// The queries pass through `weights`, one column of matrices at a time.
void hold_queries() {
    [[unroll]] for (uint d = 0; d < DEPTH / K; d++) {
        for (uint i = lane; i < ROWS * (K / 8); i += SUBGROUP) {
            const uint row = first_row + i / (K / 8), column = d * K + i % (K / 8) * 8;
            uvec4 words = uvec4(0);
            if (column < HEAD_SIZE) {
                words = read_query(tile.batch, tile.head, query_at(row), column);
            }
            weights[row * WEIGHT_PITCH + i % (K / 8)] = words;
        }
        share_in_subgroup();
        [[unroll]] for (uint m = 0; m < ROW_MATRICES; m++) {
            coopMatLoad(held_queries[m][d], weights, (first_row + m * M) * WEIGHT_PITCH,
                        WEIGHT_PITCH, ROW_MAJOR);
        }
        share_in_subgroup();
    }
}

// A block is fetched into registers while the one before it is worked on.
void fetch_block(const uint block) {
    [[unroll]] for (uint load = 0; load < KEY_LOADS; load++) {
        const uint i = load * THREADS + gl_LocalInvocationIndex;
        const uint key = block + i / KEY_VECTORS, column = i % KEY_VECTORS * 8;
        next_keys[load] = uvec4(0);
        if (key < tile.end_key && column < HEAD_SIZE) {
            next_keys[load] = read_key(tile.batch, tile.head, key, column);
        }
    }
    [[unroll]] for (uint load = 0; load < VALUE_LOADS; load++) {
        const uint i = load * THREADS + gl_LocalInvocationIndex;
        const uint key = block + i / VALUE_VECTORS, column = tile.column + i % VALUE_VECTORS * 8;
        next_values[load] = uvec4(0);
        if (key < tile.end_key && column < VALUE_SIZE) {
            next_values[load] = read_value(tile.batch, tile.head, key, column);
        }
    }
}

void stage_block() {
    barrier();
    [[unroll]] for (uint load = 0; load < KEY_LOADS; load++) {
        const uint i = load * THREADS + gl_LocalInvocationIndex;
        if (i < BLOCK_KEYS * KEY_VECTORS) {
            staged_keys[i / KEY_VECTORS * KEY_PITCH + i % KEY_VECTORS] = next_keys[load];
        }
    }
    [[unroll]] for (uint load = 0; load < VALUE_LOADS; load++) {
        const uint i = load * THREADS + gl_LocalInvocationIndex;
        if (i < BLOCK_KEYS * VALUE_VECTORS) {
            staged_values[i / VALUE_VECTORS * VALUE_PITCH + i % VALUE_VECTORS] = next_values[load];
        }
    }
    barrier();
}

void score_block() {
    [[unroll]] for (uint n = 0; n < BLOCK_KEYS / N; n++) {
        Sums products[ROW_MATRICES];
        [[unroll]] for (uint m = 0; m < ROW_MATRICES; m++) products[m] = Sums(0.0);
        [[unroll]] for (uint d = 0; d < DEPTH / K; d++) {
            Right keys_part;
            coopMatLoad(keys_part, staged_keys, n * N * KEY_PITCH + d * K / 8, KEY_PITCH,
                        COLUMN_MAJOR);
            [[unroll]] for (uint m = 0; m < ROW_MATRICES; m++) {
                products[m] = coopMatMulAdd(held_queries[m][d], keys_part, products[m]);
            }
        }
        [[unroll]] for (uint m = 0; m < ROW_MATRICES; m++) {
            coopMatStore(products[m], scores, first_score + n * SCORE_PLANE + m * M, SCORE_PITCH,
                         COLUMN_MAJOR);
        }
    }
    share_in_subgroup();
}

uint score_line(const uint key) { return key / N * SCORE_PLANE + key % N * SCORE_PITCH; }

// Turns this lane's share of one query's scores into weights.
void weigh_row(const uint block, const uint own) {
    const uint row = own * TEAMS + lane % TEAMS, first = lane / TEAMS * OWN_KEYS;
    float held[OWN_KEYS];
    [[unroll]] for (uint j = 0; j < OWN_KEYS; j++) {
        held[j] = scores[first_score + score_line(first) + score_line(j) + row] * scale;
    }
    if (MASK != NO_MASK) {
        [[unroll]] for (uint j = 0; j < OWN_KEYS; j += 4) {
            const uint key = min(block + first + j, (keys - 1) / 4 * 4);
            const vec4 mask = read_mask(tile.batch, tile.head, query_at(first_row + row), key);
            [[unroll]] for (uint k = 0; k < 4; k++) held[j + k] = masked(held[j + k], mask[k]);
        }
    }
    if (block + BLOCK_KEYS > end_key_of(first_row)) {
        const int visible = int(end_key_of(first_row + row) - block - first);
        [[unroll]] for (int j = 0; j < OWN_KEYS; j++) held[j] = j < visible ? held[j] : -INFINITY;
    }

    // Four independent chains hide the latency. A NaN that `max` drops still reaches the sums.
    vec4 peaks = vec4(largest[own]);
    [[unroll]] for (uint j = 0; j < OWN_KEYS; j++) peaks[j % 4] = max(peaks[j % 4], held[j]);
    float peak = max(max(peaks.x, peaks.y), max(peaks.z, peaks.w));
    [[unroll]] for (uint distance = TEAMS; distance < SUBGROUP; distance *= 2) {
        peak = max(peak, subgroupShuffleXor(peak, distance));
    }

    vec2 added = vec2(0);
    [[unroll]] for (uint j = 0; j < OWN_KEYS; j += 8) {
        uvec4 words;
        [[unroll]] for (uint k = 0; k < 4; k++) {
            const vec2 pair =
                vec2(weight_of(held[j + 2 * k], peak), weight_of(held[j + 2 * k + 1], peak));
            words[k] = packFloat2x16(f16vec2(pair));
            added += pair;
        }
        weights[(first_row + row) * WEIGHT_PITCH + (first + j) / 8] = words;
    }
    const float decay = weight_of(largest[own], peak);
    if (lane < TEAMS) decays[first_row + row] = decay;
    total[own] = total[own] * decay + (added.x + added.y);
    largest[own] = peak;
}

void sum_block() {
    share_in_subgroup();
    [[unroll]] for (uint m = 0; m < ROW_MATRICES; m++) {
        Sums decay; // with a stride of 0, every column is the same
        coopMatLoad(decay, decays, first_row + m * M, 0, COLUMN_MAJOR);
        [[unroll]] for (uint n = 0; n < TILE_COLUMNS / N; n++) sums[m][n] = sums[m][n] * decay;
    }
    [[unroll]] for (uint k = 0; k < BLOCK_KEYS / K; k++) {
        Left shares[ROW_MATRICES];
        [[unroll]] for (uint m = 0; m < ROW_MATRICES; m++) {
            coopMatLoad(shares[m], weights, (first_row + m * M) * WEIGHT_PITCH + k * K / 8,
                        WEIGHT_PITCH, ROW_MAJOR);
        }
        [[unroll]] for (uint n = 0; n < TILE_COLUMNS / N; n++) {
            Right values;
            coopMatLoad(values, staged_values, k * K * VALUE_PITCH + n * N / 8, VALUE_PITCH,
                        ROW_MAJOR);
            [[unroll]] for (uint m = 0; m < ROW_MATRICES; m++) {
                sums[m][n] = coopMatMulAdd(shares[m], values, sums[m][n]);
            }
        }
    }
}

// The sums pass through `scores`, so that neighbouring lanes write neighbouring columns. Each
// query's largest score and total wait in `weights`.
void finish_rows() {
    share_in_subgroup();
    [[unroll]] for (uint own = 0; own < OWN_ROWS; own++) {
        [[unroll]] for (uint distance = TEAMS; distance < SUBGROUP; distance *= 2) {
            total[own] += subgroupShuffleXor(total[own], distance);
        }
        const uvec4 summary = floatBitsToUint(vec4(largest[own], total[own], 0, 0));
        if (lane < TEAMS) weights[(first_row + own * TEAMS + lane) * WEIGHT_PITCH] = summary;
    }
    [[unroll]] for (uint n = 0; n < TILE_COLUMNS / N; n++) {
        [[unroll]] for (uint m = 0; m < ROW_MATRICES; m++) {
            coopMatStore(sums[m][0], scores, first_score + m * M * N, N, ROW_MAJOR);
            // No index is `n`, which keeps the sums in registers if a long hook stops the unrolling.
            [[unroll]] for (uint i = 1; i < TILE_COLUMNS / N; i++) sums[m][i - 1] = sums[m][i];
        }
        share_in_subgroup();
        for (uint i = lane * 4; i < ROWS * N; i += SUBGROUP * 4) {
            vec4 values;
            [[unroll]] for (uint k = 0; k < 4; k++) values[k] = scores[first_score + i + k];
            const uint row = first_row + i / N;
            const vec4 summary = uintBitsToFloat(weights[row * WEIGHT_PITCH]);
            finish(row, n * N + i % N, values, summary.x, summary.y);
        }
        share_in_subgroup();
    }
}

void main() {
    if (!find_tile()) return;
    lane = gl_SubgroupInvocationID;
    first_row = gl_SubgroupID * ROWS;
    first_score = gl_SubgroupID * SUBGROUP_SCORES;
    [[unroll]] for (uint own = 0; own < OWN_ROWS; own++) {
        largest[own] = NO_SCORE;
        total[own] = 0;
    }
    [[unroll]] for (uint m = 0; m < ROW_MATRICES; m++) {
        [[unroll]] for (uint n = 0; n < TILE_COLUMNS / N; n++) sums[m][n] = Sums(0.0);
    }
    fetch_block(tile.key);
    hold_queries();
    for (uint block = tile.key; block < tile.end_key; block += BLOCK_KEYS) {
        stage_block();
        fetch_block(block + BLOCK_KEYS);
        score_block();
        [[unroll]] for (uint own = 0; own < OWN_ROWS; own++) weigh_row(block, own);
        sum_block();
    }
    finish_rows();
}
