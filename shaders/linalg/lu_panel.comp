#version 450
#extension GL_GOOGLE_include_directive : require
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_shuffle : require
#endif
// Gaussian elimination with partial pivoting. Rows do not move until the end: a swap exchanges
// their positions, which they carry in their notes.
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

uvec2 best = NO_BID;
uint best_row;

void bid(const uint row, const uint column) {
    const uvec2 offer = uvec2(floatBitsToUint(rough_length(held_at(column))), uint(POSITION));
    if (beats(offer, best)) {
        best = offer;
        best_row = row;
    }
}

void main() {
    join_team();
    FOR_OWN_ROWS(row) {
        read_row(matrix, row, columns);
        note = vec4(row, 1, row, 0);
        bid(row, 0);
        if (SPILLS) spilled[place(row, 0)] = note;
        put_down(row, 0);
    }

    for (uint column = 0; column < columns; column++) {
        const uint chosen = team_combine(0, best).y;
        barrier(); // the last pivot row may still be read
        if (best != NO_BID && best.y == chosen) {
            take_up(best_row, column);
            share_as_pivot_row();
        }
        barrier();
        const Complex pivot = element(pivot_row[column / 4], column % 4);
        best = NO_BID;
        FOR_OWN_ROWS(row) {
            if (SPILLS) note = spilled[place(row, 0)];
            take_up(row, column);
            if (uint(POSITION) == chosen) {
                POSITION = column;
                SIGN = chosen == column ? 1 : -1;
            } else if (uint(POSITION) >= column) {
                if (uint(POSITION) == column) POSITION = chosen;
                const Complex multiple = is_zero(pivot) ? Complex(0) : over(held_at(column), pivot);
                [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
                    eliminate(chunk, column, multiple, multiple, pivot_row[chunk]);
                }
                bid(row, column + 1);
            }
            if (SPILLS) spilled[place(row, 0)] = note;
            put_down(row, column);
        }
    }

    FOR_OWN_ROWS(row) {
        if (SPILLS) note = spilled[place(row, 0)];
        take_up(row, 0);
        write_row(uint(POSITION));
        write(matrix, uint(POSITION), 4 * CHUNKS, note, vec4(0));
    }
}
