#version 450
#extension GL_GOOGLE_include_directive : require
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_shuffle : require
#endif
// Gaussian elimination with partial pivoting. Rows do not move until the end: a swap exchanges
// their positions, which they carry in their notes. Four columns are eliminated among themselves,
// and then from the later ones at once, so that whole rows are passed over a quarter as often.
#include "panel.glsl"

// It follows the row in the result, and starts with the row's number in the operand.
vec4 note;
#define SIGN note.y // -1 if it took a swap to make it a pivot
#define POSITION note.z

// A bid to be the pivot: the bits of an element's size, and its row's position.
#define TEAM_VALUE uvec2
const uvec2 NO_BID = uvec2(0, ~0u);
bool beats(const uvec2 a, const uvec2 b) { return a.x > b.x || (a.x == b.x && a.y < b.y); }
uvec2 combine(const uint how, const uvec2 a, const uvec2 b) { return beats(a, b) ? a : b; }
#include "team.glsl"

// Of the four pivots in the current chunk: the rows' numbers, and the rows.
shared uint pivot_numbers[THREADS / TEAM][4];
shared Quad pivot_rows[THREADS / TEAM][4][CHUNKS];
#define PIVOT_NUMBER(lane) pivot_numbers[gl_LocalInvocationIndex / TEAM][lane]
#define PIVOT_ROW(lane) pivot_rows[gl_LocalInvocationIndex / TEAM][lane]

Quad current; // a row's part of the current chunk

uvec2 best = NO_BID;
uint best_row;
Quad best_values;

void bid(const uint row, const uint lane) {
    const float size = rough_length(element(current, lane));
    const uvec2 offer = uvec2(floatBitsToUint(size), uint(POSITION));
    if (beats(offer, best)) {
        best = offer;
        best_row = row;
        best_values = current;
    }
}

void eliminate_in_chunk(const uint column) {
    const uint chunk = column / 4, lane = column % 4, chosen = team_combine(0, best).y;
    if (best != NO_BID && best.y == chosen) {
        PIVOT_NUMBER(lane) = best_row;
        PIVOT_ROW(lane)[chunk] = best_values;
    }
    barrier();
    const Quad pivot_values = PIVOT_ROW(lane)[chunk];
    const Complex pivot = element(pivot_values, lane);
    best = NO_BID;
    FOR_OWN_ROWS(row) {
        if (SPILLS) {
            note = spilled[place(row, 0)];
            current = spilled_chunk(row, chunk);
        }
        const uint position = uint(POSITION);
        if (position == chosen || position == column) {
            if (position != column) SIGN = -1;
            POSITION = position == chosen ? column : chosen;
            if (SPILLS) spilled[place(row, 0)] = note;
        }
        if (position == chosen || position < column) continue;
        const Complex multiple = is_zero(pivot) ? Complex(0) : over(element(current, lane), pivot);
        current = eliminated(current, chunk, column, multiple, multiple, pivot_values);
        if (SPILLS) spill_chunk(row, chunk, current);
        bid(row, (lane + 1) % 4);
    }
}

// Some of a row, less the multiples of the first `count` pivot rows.
Quad less_pivot_rows(Quad values, const uint chunk, const Quad multiples, const uint count) {
    [[unroll]] for (uint lane = 0; lane < 4; lane++) {
        if (lane < count) values -= times(element(multiples, lane), PIVOT_ROW(lane)[chunk]);
    }
    return values;
}

void eliminate_after_chunk(const uint done) {
    for (uint lane = 0; lane < 4; lane++) {
        if (own_rows == 0 || PIVOT_NUMBER(lane) % TEAM != member) continue;
        take_up(PIVOT_NUMBER(lane), 4 * done);
        [[unroll]] for (uint chunk = 1; chunk < CHUNKS; chunk++) {
            if (chunk > done) PIVOT_ROW(lane)[chunk] = held[chunk];
        }
    }
    barrier();
    [[unroll]] for (uint lane = 1; lane < 4; lane++) {
        if (member <= done || member >= CHUNKS) continue;
        const Quad values = PIVOT_ROW(lane)[member];
        PIVOT_ROW(lane)[member] = less_pivot_rows(values, member, PIVOT_ROW(lane)[done], lane);
    }
    barrier();
    best = NO_BID;
    FOR_OWN_ROWS(row) {
        if (SPILLS) note = spilled[place(row, 0)];
        take_up(row, 4 * done);
        const uint count = max(uint(POSITION), 4 * done) - 4 * done;
        const Quad multiples = held_chunk(done);
        [[unroll]] for (uint chunk = 1; chunk < CHUNKS; chunk++) {
            if (chunk > done) held[chunk] = less_pivot_rows(held[chunk], chunk, multiples, count);
        }
        put_down(row, 4 * done + 4);
        current = held_chunk(done + 1);
        if (count >= 4) bid(row, 0);
    }
    barrier();
}

void main() {
    join_team();
    FOR_OWN_ROWS(row) {
        read_row(matrix, row, columns);
        note = vec4(row, 1, row, 0);
        current = held[0];
        bid(row, 0);
        if (SPILLS) spilled[place(row, 0)] = note;
        put_down(row, 0);
    }

    for (uint column = 0; column < columns; column++) {
        eliminate_in_chunk(column);
        const bool is_last = column + 1 == columns;
        if (column % 4 < 3 && !is_last) continue;
        [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
            if (!SPILLS && chunk == column / 4) held[chunk] = current;
        }
        if (CHUNKS > 1 && !is_last) eliminate_after_chunk(column / 4);
    }

    FOR_OWN_ROWS(row) {
        if (SPILLS) note = spilled[place(row, 0)];
        take_up(row, 0);
        write_row(uint(POSITION));
        write(matrix, uint(POSITION), 4 * CHUNKS, note, vec4(0));
    }
}
