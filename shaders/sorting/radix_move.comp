#version 450
#extension GL_GOOGLE_include_directive : require
// The last step of a radix sort's pass. A group orders its tile by the digit in shared memory, so
// that it writes each digit's records side by side.
//
// A team of 32 threads takes a stretch of the tile, a record each at a time. They find their equals
// by setting a bit for their digit, which needs no subgroup operations.
#define COUNTS_ACCESS readonly
#include "records.glsl"
#include "digits.glsl"

void write(const uint row, const uint column, const Record record) {}

const uint TILE = THREADS * ITEMS;
const uint TEAMS = THREADS / 32;
const uint OWN_DIGITS = DIGITS / THREADS;

// For each team and digit, a count and later the bits of its members. Then one word of each record.
shared uint words[TILE > 2 * TEAMS * DIGITS ? TILE : 2 * TEAMS * DIGITS];
shared uint distances[DIGITS]; // from a place in the ordered tile to a column

uint thread;
Record held[ITEMS];
uint digits[ITEMS];
uint places[ITEMS];

uint count_at(const uint team, const uint digit) { return team * DIGITS + digit; }

// Each place becomes the number of the team's earlier records with the same digit.
void rank_in_teams() {
    const uint own_bit = 1u << thread % 32;
    [[unroll]] for (uint i = thread; i < 2 * TEAMS * DIGITS; i += THREADS) words[i] = 0;
    [[unroll]] for (uint i = 0; i < ITEMS; i++) {
        const uint count = count_at(thread / 32, digits[i]), bits = TEAMS * DIGITS + count;
        barrier();
        atomicOr(words[bits], own_bit);
        barrier();
        const uint equals = words[bits];
        places[i] = words[count] + bitCount(equals & own_bit - 1);
        barrier();
        if (equals >> thread % 32 == 1) { // the last of them
            words[count] = places[i] + 1;
            words[bits] = 0;
        }
    }
    barrier();
}

// Each team's count of a digit becomes the place of its first such record in the ordered tile.
void find_starts(const uint row, const uint tile) {
    uvec2 totals[OWN_DIGITS]; // in this tile, and in the row
    uint in_earlier_tiles[OWN_DIGITS];
    uvec2 sum = uvec2(0);
    [[unroll]] for (uint i = 0; i < OWN_DIGITS; i++) {
        const uint digit = thread * OWN_DIGITS + i;
        in_earlier_tiles[i] = counts[counts_of(row, digit) + tile];
        totals[i] = uvec2(0, counts[counts_of(row, digit) + tiles]);
        [[unroll]] for (uint team = 0; team < TEAMS; team++) {
            totals[i].x += words[count_at(team, digit)];
        }
        sum += totals[i];
    }
    uvec2 before = sum_before(sum);
    [[unroll]] for (uint i = 0; i < OWN_DIGITS; i++) {
        const uint digit = thread * OWN_DIGITS + i;
        distances[digit] = before.y + in_earlier_tiles[i] - before.x;
        uint start = before.x;
        [[unroll]] for (uint team = 0; team < TEAMS; team++) {
            const uint count = words[count_at(team, digit)];
            words[count_at(team, digit)] = start;
            start += count;
        }
        before += totals[i];
    }
    barrier();
}

void main() {
    thread = gl_LocalInvocationIndex;
    const uint row = group_index() / tiles, tile = group_index() % tiles;
    if (row >= rows) return;
    // Places past the row's end get the largest digit, and so stay behind all others.
    [[unroll]] for (uint i = 0; i < ITEMS; i++) {
        const uint column = tile * TILE + (thread / 32 * ITEMS + i) * 32 + thread % 32;
        held[i] = read(row, min(column, columns - 1));
        digits[i] = digit_of(held[i]) | (column < columns ? 0 : DIGITS - 1);
    }
    rank_in_teams();
    find_starts(row, tile);
    [[unroll]] for (uint i = 0; i < ITEMS; i++) {
        places[i] += words[count_at(thread / 32, digits[i])];
    }

    [[unroll]] for (uint word = 0; word < (WIDE_KEYS ? 3 : 2); word++) {
        barrier();
        [[unroll]] for (uint i = 0; i < ITEMS; i++) words[places[i]] = held[i][word];
        barrier();
        [[unroll]] for (uint i = 0; i < ITEMS; i++) held[i][word] = words[i * THREADS + thread];
    }
    [[unroll]] for (uint i = 0; i < ITEMS; i++) {
        const uint place = i * THREADS + thread, column = place + distances[digit_of(held[i])];
        if (tile * TILE + place < columns && column < kept) write(row, column, held[i]);
    }
}
