#version 450
#extension GL_GOOGLE_include_directive : require
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_shuffle : require
#endif
// Attention for a few queries, whose cost is reading the keys and values. A group takes the heads
// that share them, so they come from memory once. Each row of the tile has teams of its own. A team
// takes four keys of each block, and keeps its own sums until the end.
//
// The segments take turns at the blocks, so they share the work evenly when a mask hides the end of
// a cache. A block that is wholly hidden is not read.
#include "attention.glsl"

layout(constant_id = 10) const uint TEAM = 8;
layout(constant_id = 11) const uint CHUNKS = 2; // a member's vectors of each key and value

#define TEAM_VALUE vec4
vec4 combine(const uint how, const vec4 a, const vec4 b) { return a + b; }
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

const uint ROW_TEAMS = BLOCK_KEYS / 4;
const uint ROW_THREADS = ROW_TEAMS * TEAM;
// Teams that share a subgroup join their sums by shuffles, into one part.
const uint PART_THREADS = SHUFFLE_WIDTH > TEAM ? SHUFFLE_WIDTH : TEAM;
const uint ROW_PARTS = ROW_THREADS / PART_THREADS;

shared vec4 part_sums[THREADS / PART_THREADS][CHUNKS][TEAM];
shared vec2 part_summaries[THREADS / PART_THREADS]; // the largest score and the total
shared uint seen_blocks;                            // a bit for each block of the segment

uint row;
uint place; // among the row's threads
vec4 query[CHUNKS];
vec4 sums[CHUNKS];
float largest = NO_SCORE;
float total = 0;

uint first_key_of(const uint block) { return (block * segments + tile.segment) * BLOCK_KEYS; }
uint column_of(const uint chunk) { return (chunk * TEAM + place % TEAM) * 4; }
float mask_at(const uint key) { return read_mask(tile.batch, head_at(row), query_at(row), key).x; }

// Coordinates are clamped rather than tested, so that a thread's loads are all in flight at once.
bool is_inside(const uint chunk, const uint size) {
    return size == TILE_COLUMNS || column_of(chunk) < size;
}
uint safe_column(const uint chunk, const uint size) {
    return is_inside(chunk, size) ? column_of(chunk) : 0;
}
vec4 zero_unless(const bool counts, const vec4 values) {
    return mix(vec4(0), values, bvec4(counts));
}

void find_seen_blocks() {
    uint seen = 0;
    for (uint i = place;; i += ROW_THREADS) {
        const uint block = i / BLOCK_KEYS, key = first_key_of(block) + i % BLOCK_KEYS;
        if (key >= tile.end_key) break;
        seen |= uint(!hides(mask_at(key))) << block;
    }
    if (seen != 0) atomicOr(seen_blocks, seen);
}

// Makes the sums relative to a score that is no smaller than the largest.
void raise_largest(const float score) {
    const float decay = weight_of(largest, score);
    largest = score;
    total *= decay;
    [[unroll]] for (uint c = 0; c < CHUNKS; c++) sums[c] *= decay;
}

void attend_to(const uint block) {
    const uvec4 own = first_key_of(block) + place / TEAM + four_steps(ROW_TEAMS);
    vec4 values[4][CHUNKS];
    vec4 scores = vec4(0);
    vec4 masks;
    [[unroll]] for (uint j = 0; j < 4; j++) {
        const uint at = min(own[j], tile.end_key - 1);
        [[unroll]] for (uint c = 0; c < CHUNKS; c++) {
            const vec4 key = read_key(tile.batch, tile.head, at, safe_column(c, HEAD_SIZE));
            const vec4 value = read_value(tile.batch, tile.head, at, safe_column(c, VALUE_SIZE));
            scores[j] += dot(query[c], zero_unless(is_inside(c, HEAD_SIZE), key));
            values[j][c] = zero_unless(own[j] < tile.end_key, value);
        }
        masks[j] = mask_at(at);
    }
    scores = team_combine(0, scores) * scale;
    [[unroll]] for (uint j = 0; j < 4; j++) {
        if (MASK != NO_MASK) scores[j] = masked(scores[j], masks[j]);
        scores[j] = own[j] < end_key_of(row) ? scores[j] : -INFINITY;
    }
    // A NaN that `max` drops still reaches the total.
    raise_largest(max(max(max(scores.x, scores.y), max(scores.z, scores.w)), largest));
    [[unroll]] for (uint j = 0; j < 4; j++) {
        const float weight = weight_of(scores[j], largest);
        total += weight;
        [[unroll]] for (uint c = 0; c < CHUNKS; c++) sums[c] += weight * values[j][c];
    }
}

void join_teams() {
#ifdef SUBGROUPS
    float peak = largest;
    [[unroll]] for (uint distance = TEAM; distance < PART_THREADS; distance *= 2) {
        peak = max(peak, subgroupShuffleXor(peak, distance));
    }
    raise_largest(peak);
    [[unroll]] for (uint distance = TEAM; distance < PART_THREADS; distance *= 2) {
        total += subgroupShuffleXor(total, distance);
        [[unroll]] for (uint c = 0; c < CHUNKS; c++) {
            sums[c] += subgroupShuffleXor(sums[c], distance);
        }
    }
#endif
    if (place % PART_THREADS >= TEAM) return;
    const uint part = gl_LocalInvocationIndex / PART_THREADS;
    [[unroll]] for (uint c = 0; c < CHUNKS; c++) part_sums[part][c][place % TEAM] = sums[c];
    if (place % TEAM == 0) part_summaries[part] = vec2(largest, total);
}

void join_parts(const uint vector) {
    const uint first = row * ROW_PARTS;
    float peak = NO_SCORE;
    for (uint i = 0; i < ROW_PARTS; i++) peak = max(peak, part_summaries[first + i].x);
    float joined_total = 0;
    vec4 joined = vec4(0);
    for (uint i = 0; i < ROW_PARTS; i++) {
        const float decay = weight_of(part_summaries[first + i].x, peak);
        joined_total += decay * part_summaries[first + i].y;
        joined += decay * part_sums[first + i][vector / TEAM][vector % TEAM];
    }
    finish(row, vector * 4, joined, peak, joined_total);
}

void main() {
    if (!find_tile()) return;
    row = gl_LocalInvocationIndex / ROW_THREADS;
    place = gl_LocalInvocationIndex % ROW_THREADS;
    if (MASK != NO_MASK) {
        if (gl_LocalInvocationIndex == 0) seen_blocks = 0;
        barrier();
    }
    [[unroll]] for (uint c = 0; c < CHUNKS; c++) {
        const uint column = safe_column(c, HEAD_SIZE);
        const vec4 values = read_query(tile.batch, head_at(row), query_at(row), column);
        query[c] = zero_unless(is_inside(c, HEAD_SIZE), values);
        sums[c] = vec4(0);
    }
    if (MASK != NO_MASK) {
        find_seen_blocks();
        barrier();
    }
    for (uint block = 0; first_key_of(block) < tile.end_key; block++) {
        if (MASK == NO_MASK || (seen_blocks >> block & 1) != 0) attend_to(block);
    }
    join_teams();
    barrier();
    for (uint vector = place; vector < CHUNKS * TEAM; vector += ROW_THREADS) join_parts(vector);
}
