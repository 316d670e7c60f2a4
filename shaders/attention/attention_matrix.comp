#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_spirv_intrinsics : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_vote : require
// float16 attention on matrix units. A subgroup holds ROWS queries and their sums in matrices.
//
// Which lane has which element of a matrix is unspecified, so whatever runs along a row must pass
// through shared memory. To make that rare, weights are relative to a `level` for each query, which
// rises to its largest score only when that has gone HEADROOM above it.
#include "attention.glsl"

layout(constant_id = 1) const uint SUBGROUP = 32;
layout(constant_id = 10) const uint ROWS = 32;
layout(constant_id = 11) const uint DEPTH = 32; // the head's size, rounded up to whole matrices
layout(constant_id = 12) const uint STAGES = 1; // with two, a block is staged beside the one in use
layout(constant_id = 13) const uint M = 16;
layout(constant_id = 14) const uint N = 16;
#if CONVERSIONS // from sums to factors, which must then have one shape
#define K N
#else
layout(constant_id = 15) const uint K = 16;
#endif
// lavapipe makes a subgroup's barrier one for the whole group, so none may be skipped there.
layout(constant_id = 17) const bool SKIPS_BARRIERS = true;
layout(constant_id = 18) const bool MASKS_KEYS = false; // all queries have the same mask

#define Left coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
#define HalfSums coopmat<float16_t, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor
#define COLUMN_MAJOR gl_CooperativeMatrixLayoutColumnMajor
#define FOR(i, count) [[unroll]] for (uint i = 0; i < (count); i++)
#define FOR_OWN_ROWS(row) for (uint row = lane; row < ROWS; row += SUBGROUP)
#define FOR_OWN(i, matrix) [[unroll]] for (int i = 0; i < matrix.length(); i++)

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

// Scores count powers of two, unless a mask is added to them, which might then overflow.
#define UNIT (MASK == ADDITIVE_MASK ? 1.0 : LOG2_E)
#define HEADROOM (5.5 * UNIT) // keeps a weight under 256

float weighed(const float score, const float level) {
    precise const float exponent = MASK == ADDITIVE_MASK ? (score - level) * LOG2_E : score - level;
    return exp2(exponent);
}

const bool MASKS_SCORES = MASK != NO_MASK && !MASKS_KEYS;
const uint QUADS = BLOCK_KEYS / 4;
const uint DOWN = ROWS / M;
const uint ACROSS = BLOCK_KEYS / N;
const uint KEY_VECTORS = DEPTH / 8;
const uint VALUE_VECTORS = TILE_COLUMNS / 8;
const uint KEY_LOADS = (BLOCK_KEYS * KEY_VECTORS + THREADS - 1) / THREADS;
const uint VALUE_LOADS = (BLOCK_KEYS * VALUE_VECTORS + THREADS - 1) / THREADS;

// Spare bytes after each line spread the lines over the memory banks.
const uint KEY_PITCH = KEY_VECTORS + 1;
const uint VALUE_PITCH = VALUE_VECTORS + 1;
const uint HALF_PITCH = BLOCK_KEYS / 8 + 1;
const uint FLOAT_PITCH = (MASKS_SCORES ? BLOCK_KEYS : N) / 4 + 2;
const uint DESK_PITCH = HALF_PITCH > FLOAT_PITCH ? HALF_PITCH : FLOAT_PITCH;

shared uvec4 staged_keys[STAGES * BLOCK_KEYS * KEY_PITCH];
shared uvec4 staged_values[STAGES * BLOCK_KEYS * VALUE_PITCH];
shared uvec4 desks[TILE_QUERIES * DESK_PITCH]; // where a subgroup's matrices meet its lanes
shared float row_totals[TILE_QUERIES];
// Loaded with a stride of 0, each of these fills a matrix.
shared vec4 staged_masks[STAGES * QUADS];
shared float row_levels[TILE_QUERIES];
shared float row_ends[TILE_QUERIES]; // how many of the tile's keys a query sees
shared float column_numbers[N];
shared float row_decays[TILE_QUERIES];

uint lane;
uint first_row; // this subgroup's, in the tile
uint desk;
Left held_queries[DOWN][DEPTH / K];
Sums scores[DOWN][ACROSS];
Sums totals[DOWN]; // of the weights, yet to be summed along each row
Sums sums[DOWN][TILE_COLUMNS / N];
uvec4 next_keys[KEY_LOADS];
uvec4 next_values[VALUE_LOADS];
vec4 next_mask;

void share_in_subgroup() {
    controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared,
                   gl_SemanticsAcquireRelease);
}

void put_on_desk(const Sums matrix, const uint m) {
    coopMatStore(matrix, desks, desk + m * M * FLOAT_PITCH, FLOAT_PITCH, ROW_MAJOR);
}

vec4 on_desk(const uint row, const uint column) {
    return uintBitsToFloat(desks[desk + row * FLOAT_PITCH + column / 4]);
}

void hold_queries() {
    const uint LOADS = (ROWS * K / 8 + SUBGROUP - 1) / SUBGROUP;
    uvec4 fetched[DEPTH / K][LOADS];
    FOR(d, DEPTH / K) FOR(load, LOADS) {
        const uint i = (load * SUBGROUP + lane) % (ROWS * K / 8);
        const uint query = query_at(first_row + i / (K / 8)), column = d * K + i % (K / 8) * 8;
        fetched[d][load] = uvec4(0);
        if (column < HEAD_SIZE) fetched[d][load] = read_query(tile.batch, tile.head, query, column);
    }
    FOR(d, DEPTH / K) {
        FOR(load, LOADS) {
            const uint i = (load * SUBGROUP + lane) % (ROWS * K / 8);
            desks[desk + i / (K / 8) * HALF_PITCH + i % (K / 8)] = fetched[d][load];
        }
        share_in_subgroup();
        FOR(m, DOWN) {
            const uint start = desk + m * M * HALF_PITCH;
            coopMatLoad(held_queries[m][d], desks, start, HALF_PITCH, ROW_MAJOR);
        }
        share_in_subgroup();
    }
}

// The line and the vector in it of a thread's load, written so that a compiler sees which stay put.
uvec2 place_in_block(const uint load, const uint vectors) {
    const bool is_even = THREADS % vectors == 0;
    const uint i = gl_LocalInvocationIndex + (is_even ? 0 : load * THREADS);
    return uvec2(i / vectors + (is_even ? load * (THREADS / vectors) : 0), i % vectors);
}

vec4 mask_at(const uint row, const uint key) {
    return read_mask(tile.batch, tile.head, query_at(row), min(key, (keys - 1) / 4 * 4));
}

// A block is fetched into registers while the one before it is worked on. Past the end, keys repeat
// the last and get no weight. Values are zero, since that would not cancel an infinity.
void fetch_block(const uint block) {
    if (MASKS_KEYS) next_mask = mask_at(0, block + 4 * (gl_LocalInvocationIndex % QUADS));
    FOR(load, KEY_LOADS) {
        const uvec2 at = place_in_block(load, KEY_VECTORS);
        next_keys[load] = uvec4(0);
        if (DEPTH == HEAD_SIZE || 8 * at.y < HEAD_SIZE) {
            const uint key = min(block + at.x, tile.end_key - 1);
            next_keys[load] = read_key(tile.batch, tile.head, key, 8 * at.y);
        }
    }
    FOR(load, VALUE_LOADS) {
        const uvec2 at = place_in_block(load, VALUE_VECTORS);
        const uint key = block + at.x, column = tile.column + 8 * at.y;
        next_values[load] = uvec4(0);
        if (key < tile.end_key && (VALUE_SIZE % TILE_COLUMNS == 0 || column < VALUE_SIZE)) {
            next_values[load] = read_value(tile.batch, tile.head, key, column);
        }
    }
}

void stage_block(const uint line) {
    if (MASKS_KEYS && gl_LocalInvocationIndex < QUADS) {
        staged_masks[line / 4 + gl_LocalInvocationIndex] = next_mask;
    }
    FOR(load, KEY_LOADS) {
        const uvec2 at = place_in_block(load, KEY_VECTORS);
        if (BLOCK_KEYS * KEY_VECTORS % THREADS == 0 || at.x < BLOCK_KEYS) {
            staged_keys[(line + at.x) * KEY_PITCH + at.y] = next_keys[load];
        }
    }
    FOR(load, VALUE_LOADS) {
        const uvec2 at = place_in_block(load, VALUE_VECTORS);
        if (BLOCK_KEYS * VALUE_VECTORS % THREADS == 0 || at.x < BLOCK_KEYS) {
            staged_values[(line + at.x) * VALUE_PITCH + at.y] = next_values[load];
        }
    }
}

void score(const uint line) {
    FOR(m, DOWN) FOR(n, ACROSS) scores[m][n] = Sums(0.0);
    FOR(d, DEPTH / K) FOR(n, ACROSS) {
        Right keys_part;
        const uint start = (line + n * N) * KEY_PITCH + d * K / 8;
        coopMatLoad(keys_part, staged_keys, start, KEY_PITCH, COLUMN_MAJOR);
        FOR(m, DOWN) scores[m][n] = coopMatMulAdd(held_queries[m][d], keys_part, scores[m][n]);
    }
    FOR(m, DOWN) FOR(n, ACROSS) scores[m][n] *= scale * UNIT;
}

void spread_mask(const uint block) {
    share_in_subgroup();
    FOR(load, ROWS * QUADS / SUBGROUP) {
        const uint row = load * (SUBGROUP / QUADS) + lane / QUADS;
        const vec4 mask = mask_at(first_row + row, block + 4 * (lane % QUADS));
        desks[desk + row * FLOAT_PITCH + lane % QUADS] = floatBitsToUint(mask);
    }
    share_in_subgroup();
}

void apply_mask(const uint line) {
    FOR(m, DOWN) FOR(n, ACROSS) {
        Sums mask;
        const uint start = desk + m * M * FLOAT_PITCH + n * N / 4;
        if (MASKS_SCORES) coopMatLoad(mask, desks, start, FLOAT_PITCH, ROW_MAJOR);
        else coopMatLoad(mask, staged_masks, (line + n * N) / 4, 0, ROW_MAJOR);
        FOR_OWN(i, mask) scores[m][n][i] = masked(scores[m][n][i], mask[i]);
    }
}

void hide_unseen(const uint first_key) {
    Sums columns;
    coopMatLoad(columns, column_numbers, 0, 0, ROW_MAJOR);
    FOR(m, DOWN) {
        Sums ends;
        coopMatLoad(ends, row_ends, first_row + m * M, 0, COLUMN_MAJOR);
        FOR(n, ACROSS) FOR_OWN(i, ends) {
            const bool is_seen = float(first_key - tile.key + n * N) + columns[i] < ends[i];
            scores[m][n][i] = is_seen ? scores[m][n][i] : -INFINITY;
        }
    }
}

Sums levels_of(const uint m) {
    Sums levels;
    coopMatLoad(levels, row_levels, first_row + m * M, 0, COLUMN_MAJOR);
    return levels;
}

void decay_sums() {
    FOR(m, DOWN) {
        Sums decay;
        coopMatLoad(decay, row_decays, first_row + m * M, 0, COLUMN_MAJOR);
        totals[m] = totals[m] * decay;
        FOR(n, TILE_COLUMNS / N) sums[m][n] = sums[m][n] * decay;
    }
}

// A NaN that `max` drops still reaches the sums.
void raise_levels() {
    Sums peaks[DOWN];
    bool any_rises = false;
    FOR(m, DOWN) {
        const Sums levels = levels_of(m);
        peaks[m] = scores[m][0];
        FOR_OWN(i, levels) {
            FOR(n, ACROSS - 1) peaks[m][i] = max(peaks[m][i], scores[m][n + 1][i]);
            const bool rises = peaks[m][i] > levels[i] + HEADROOM;
            any_rises = any_rises || rises;
        }
    }
    const bool rises = !SKIPS_BARRIERS || subgroupAny(any_rises);
    if (rises) {
        share_in_subgroup();
        FOR(m, DOWN) put_on_desk(peaks[m], m);
        share_in_subgroup();
        FOR_OWN_ROWS(row) {
            vec4 four = on_desk(row, 0);
            FOR(quad, N / 4 - 1) four = max(four, on_desk(row, 4 * quad + 4));
            const float peak = max(max(four.x, four.y), max(four.z, four.w));
            const float old = row_levels[first_row + row];
            const float level = peak > old + HEADROOM ? peak : old;
            row_levels[first_row + row] = level;
            row_decays[first_row + row] = weighed(old, level);
        }
        share_in_subgroup();
    }
    // A loop of at most one turn. After an `if`, NVIDIA's compiler would copy all the sums.
    [[dont_unroll]] for (uint i = 0; i < (rises ? min(batches, 1) : 0); i++) decay_sums();
}

void weigh() {
    FOR(m, DOWN) {
        const Sums levels = levels_of(m);
        FOR(n, ACROSS) {
            FOR_OWN(i, levels) scores[m][n][i] = weighed(scores[m][n][i], levels[i]);
            totals[m] += scores[m][n];
        }
    }
}

#if CONVERSIONS
// As an instruction of SPIR-V, since only the newest compilers know GL_NV_cooperative_matrix2.
spirv_instruction(extensions = ["SPV_NV_cooperative_matrix2"], capabilities = [5431], id = 5293)
Left as_left(HalfSums sums);

void share_weights() {}
Left weights_at(const uint m, const uint k) { return as_left(HalfSums(scores[m][k])); }
#else
void share_weights() {
    share_in_subgroup();
    FOR(m, DOWN) FOR(n, ACROSS) {
        const uint start = desk + m * M * HALF_PITCH + n * N / 8;
        coopMatStore(HalfSums(scores[m][n]), desks, start, HALF_PITCH, ROW_MAJOR);
    }
    share_in_subgroup();
}

Left weights_at(const uint m, const uint k) {
    Left weights;
    coopMatLoad(weights, desks, desk + m * M * HALF_PITCH + k * K / 8, HALF_PITCH, ROW_MAJOR);
    return weights;
}
#endif

void sum_values(const uint line) {
    share_weights();
    FOR(k, BLOCK_KEYS / K) {
        Left weights[DOWN];
        FOR(m, DOWN) weights[m] = weights_at(m, k);
        FOR(n, TILE_COLUMNS / N) {
            Right values;
            const uint start = (line + k * K) * VALUE_PITCH + n * N / 8;
            coopMatLoad(values, staged_values, start, VALUE_PITCH, ROW_MAJOR);
            FOR(m, DOWN) sums[m][n] = coopMatMulAdd(weights[m], values, sums[m][n]);
        }
    }
}

// The sums pass over the desk, so that neighbouring lanes write neighbouring columns.
void finish_rows() {
    share_in_subgroup();
    FOR(m, DOWN) put_on_desk(totals[m], m);
    share_in_subgroup();
    FOR_OWN_ROWS(row) {
        vec4 four = vec4(0);
        FOR(quad, N / 4) four += on_desk(row, 4 * quad);
        row_totals[first_row + row] = (four.x + four.y) + (four.z + four.w);
    }
    FOR(n, TILE_COLUMNS / N) {
        share_in_subgroup();
        FOR(m, DOWN) {
            put_on_desk(sums[m][0], m);
            // No index is `n`, so the sums stay in registers if a long hook stops the unrolling.
            FOR(i, TILE_COLUMNS / N - 1) sums[m][i] = sums[m][i + 1];
        }
        share_in_subgroup();
        FOR(part, (ROWS * N / 4 + SUBGROUP - 1) / SUBGROUP) {
            const uint i = 4 * (part * SUBGROUP + lane), row = first_row + i / N;
            if (i >= ROWS * N) break;
            const float level = row_levels[row] / UNIT;
            finish(row, n * N + i % N, on_desk(i / N, i % N), level, row_totals[row]);
        }
    }
}

void main() {
    if (!find_tile()) return;
    lane = gl_SubgroupInvocationID;
    first_row = gl_SubgroupID * ROWS;
    desk = first_row * DESK_PITCH;
    fetch_block(tile.key);
    hold_queries();
    FOR_OWN_ROWS(row) {
        row_levels[first_row + row] = NO_SCORE;
        row_ends[first_row + row] = float(int(end_key_of(first_row + row) - tile.key));
    }
    if (gl_LocalInvocationIndex < N) {
        column_numbers[gl_LocalInvocationIndex] = float(gl_LocalInvocationIndex);
    }
    FOR(m, DOWN) {
        totals[m] = Sums(0.0);
        FOR(n, TILE_COLUMNS / N) sums[m][n] = Sums(0.0);
    }
    uint line = 0;
    stage_block(line);
    for (uint block = tile.key; block < tile.end_key; block += BLOCK_KEYS) {
        fetch_block(block + BLOCK_KEYS);
        barrier();
        score(line);
        if (MASKS_SCORES) spread_mask(block);
        if (MASK != NO_MASK) apply_mask(line);
        if (block + BLOCK_KEYS > end_key_of(first_row)) hide_unseen(block);
        raise_levels();
        weigh();
        sum_values(line);
        line = (STAGES - 1) * BLOCK_KEYS - line;
        if (STAGES == 1) barrier();
        stage_block(line);
    }
    finish_rows();
}
