#version 450
#extension GL_GOOGLE_include_directive : require
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_shuffle : require
#endif
// Attention in float32 arithmetic. A team of threads shares ROWS queries. Each member scores four
// keys of a block, then sums its own columns of the values.
#include "attention.glsl"

layout(constant_id = 10) const uint ROWS = 1;   // at most 4: one in each component of a vec4
layout(constant_id = 11) const uint DEPTH = 32; // how much of a head is in shared memory at once
// Some compilers spill if they unroll the inner loops.
layout(constant_id = 12) const bool KEEPS_LOOPS = false;
layout(constant_id = 13) const bool SWIZZLES = false;

const uint TEAM = BLOCK_KEYS / 4;
const uint MAXIMUM = 0;
const uint SUM = 1;
#define TEAM_VALUE vec4
vec4 combine(const uint how, const vec4 a, const vec4 b) {
    return how == SUM ? a + b : max(a, b); // a NaN that `max` drops still reaches the sum
}
#include "team.glsl"

vec4 read_query(const uint batch, const uint head, const uint query, const uint column) {
    return vec4(0);
}
vec4 read_key(const uint batch, const uint head, const uint key, const uint column) {
    return vec4(0);
}
vec4 read_value(const uint batch, const uint head, const uint key, const uint column) {
    return vec4(0);
}

// Sizes in vectors.
const uint DEPTH_VECTORS = DEPTH / 4;
const uint COLUMN_VECTORS = TILE_COLUMNS / 4;
const uint OWN_VECTORS = COLUMN_VECTORS / TEAM;
const uint BLOCK_VECTORS = DEPTH_VECTORS > COLUMN_VECTORS ? DEPTH_VECTORS : COLUMN_VECTORS;

// A spare vector in each row spreads the rows over the memory banks. Or else each row has its own
// order within every eight vectors: that takes less memory, and no compiler can trim it away.
const uint SPARE = SWIZZLES ? 0 : 1;
#define AT(row, vector) [row][SWIZZLES ? (vector) ^ (row) % 8 : (vector)]

shared vec4 staged_queries[TILE_QUERIES][DEPTH_VECTORS + SPARE];
shared vec4 staged_block[BLOCK_KEYS][BLOCK_VECTORS + SPARE]; // the keys, then the values
shared vec4 weights[TILE_QUERIES][TEAM + SPARE];

uint member;
vec4 scores[ROWS];
vec4 sums[ROWS][OWN_VECTORS];
vec4 largest = vec4(NO_SCORE);
vec4 total = vec4(0); // of this member's keys

uint own_row(const uint i) { return i * (THREADS / TEAM) + gl_LocalInvocationIndex / TEAM; }

void stage_queries(const uint depth) {
    for (uint i = gl_LocalInvocationIndex; i < TILE_QUERIES * DEPTH_VECTORS; i += THREADS) {
        const uint row = i / DEPTH_VECTORS, column = depth + i % DEPTH_VECTORS * 4;
        vec4 values = vec4(0);
        if (column < HEAD_SIZE) values = read_query(tile.batch, tile.head, query_at(row), column);
        staged_queries AT(row, i % DEPTH_VECTORS) = values;
    }
}

// Coordinates are clamped rather than tested, so that a thread's loads are all in flight at once.
void stage_keys(const uint block, const uint depth) {
    [[unroll]] for (uint first = 0; first < BLOCK_KEYS * DEPTH_VECTORS; first += THREADS) {
        const uint i = first + gl_LocalInvocationIndex;
        const uint row = i / DEPTH_VECTORS, column = depth + i % DEPTH_VECTORS * 4;
        const uint key = min(block + row, keys - 1);
        const vec4 values = read_key(tile.batch, tile.head, key, column < HEAD_SIZE ? column : 0);
        staged_block AT(row, i % DEPTH_VECTORS) = column < HEAD_SIZE ? values : vec4(0);
    }
}

void stage_values(const uint block) {
    [[unroll]] for (uint first = 0; first < BLOCK_KEYS * COLUMN_VECTORS; first += THREADS) {
        const uint i = first + gl_LocalInvocationIndex;
        const uint row = i / COLUMN_VECTORS, column = tile.column + i % COLUMN_VECTORS * 4;
        const uint key = min(block + row, keys - 1);
        const vec4 values =
            read_value(tile.batch, tile.head, key, column < VALUE_SIZE ? column : 0);
        staged_block[row][i % COLUMN_VECTORS] = block + row < tile.end_key ? values : vec4(0);
    }
}

void score_vector(const uint d) {
    [[unroll]] for (uint j = 0; j < 4; j++) {
        const vec4 key = staged_block AT(j * TEAM + member, d);
        [[unroll]] for (uint i = 0; i < ROWS; i++) {
            const vec4 query = staged_queries AT(own_row(i), d);
            [[unroll]] for (uint k = 0; k < 4; k++) scores[i][j] += query[k] * key[k];
        }
    }
}

void score_block(const uint block) {
    [[unroll]] for (uint i = 0; i < ROWS; i++) scores[i] = vec4(0);
    for (uint depth = 0; depth < HEAD_SIZE; depth += DEPTH) {
        barrier();
        if (HEAD_SIZE > DEPTH) stage_queries(depth);
        stage_keys(block, depth);
        barrier();
        if (KEEPS_LOOPS) {
            [[dont_unroll]] for (uint d = 0; d < DEPTH_VECTORS; d++) score_vector(d);
        } else {
            for (uint d = 0; d < DEPTH_VECTORS; d++) score_vector(d);
        }
    }
    [[unroll]] for (uint i = 0; i < ROWS; i++) {
        [[unroll]] for (uint j = 0; j < 4; j++) {
            const uint key = block + j * TEAM + member;
            float score = scores[i][j] * scale;
            if (MASK != NO_MASK) {
                const uint query = query_at(own_row(i));
                score =
                    masked(score, read_mask(tile.batch, tile.head, query, min(key, keys - 1)).x);
            }
            scores[i][j] = key < end_key_of(own_row(i)) ? score : -INFINITY;
        }
    }
}

void weigh_block() {
    const vec4 earlier = largest;
    [[unroll]] for (uint i = 0; i < ROWS; i++) {
        [[unroll]] for (uint j = 0; j < 4; j++) largest[i] = max(largest[i], scores[i][j]);
    }
    largest = team_combine(MAXIMUM, largest);
    [[unroll]] for (uint i = 0; i < ROWS; i++) {
        vec4 own;
        [[unroll]] for (uint j = 0; j < 4; j++) own[j] = weight_of(scores[i][j], largest[i]);
        weights AT(own_row(i), member) = own;
        const float decay = weight_of(earlier[i], largest[i]);
        total[i] = total[i] * decay + (own.x + own.y + own.z + own.w);
        [[unroll]] for (uint c = 0; c < OWN_VECTORS; c++) sums[i][c] *= decay;
    }
}

// A team reads along one row of the values, so their order can stay as it is.
void sum_keys_of(const uint scorer) {
    [[unroll]] for (uint j = 0; j < 4; j++) {
        [[unroll]] for (uint c = 0; c < OWN_VECTORS; c++) {
            const vec4 values = staged_block[j * TEAM + scorer][c * TEAM + member];
            [[unroll]] for (uint i = 0; i < ROWS; i++) {
                const vec4 shares = weights AT(own_row(i), scorer);
                sums[i][c] += shares[j] * values;
            }
        }
    }
}

void sum_block(const uint block) {
    barrier();
    stage_values(block);
    barrier();
    if (KEEPS_LOOPS) {
        [[dont_unroll]] for (uint scorer = 0; scorer < TEAM; scorer++) sum_keys_of(scorer);
    } else {
        for (uint scorer = 0; scorer < TEAM; scorer++) sum_keys_of(scorer);
    }
}

void main() {
    if (!find_tile()) return;
    member = gl_LocalInvocationIndex % TEAM;
    [[unroll]] for (uint i = 0; i < ROWS; i++) {
        [[unroll]] for (uint c = 0; c < OWN_VECTORS; c++) sums[i][c] = vec4(0);
    }
    if (HEAD_SIZE <= DEPTH) stage_queries(0);
    for (uint block = tile.key; block < tile.end_key; block += BLOCK_KEYS) {
        score_block(block);
        weigh_block();
        sum_block(block);
    }
    total = team_combine(SUM, total);
    [[unroll]] for (uint i = 0; i < ROWS; i++) {
        [[unroll]] for (uint c = 0; c < OWN_VECTORS; c++) {
            finish(own_row(i), (c * TEAM + member) * 4, sums[i][c], largest[i], total[i]);
        }
    }
}
