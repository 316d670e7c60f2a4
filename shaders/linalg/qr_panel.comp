#version 450
#extension GL_GOOGLE_include_directive : require
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_shuffle : require
#endif
// Householder's QR factorization, with LAPACK's conventions. The reflection of a column is
// I - tau v v^H. Its v has a 1 on the diagonal and is kept below it. Together the reflections
// are I - V T V^H, and the rows of that triangle T follow the first rows of the result.
#include "panel.glsl"

#define TEAM_VALUE vec4
vec4 combine(const uint how, const vec4 a, const vec4 b) { return a + b; }
#include "team.glsl"

// The columns come scaled to about 1. A smaller sum of squares has lost terms to underflow.
const float NEGLIGIBLE = 1e-30;

Quad products[CHUNKS]; // of one column with each, below the diagonal
Quad row_of_t[CHUNKS]; // the one with this member's number

shared Quad pivot_rows[THREADS / TEAM][CHUNKS];
#define pivot_row pivot_rows[gl_LocalInvocationIndex / TEAM]

void share_as_pivot_row() {
    [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) pivot_row[chunk] = held[chunk];
}

void sum_products(const uint column) {
    Quad own[CHUNKS];
    [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) own[chunk] = Quad(0);
    barrier(); // the last pivot row may still be read
    FOR_OWN_ROWS(row) {
        take_up(row, 0);
        if (row == column) share_as_pivot_row();
        if (row <= column) continue;
        const Complex weight = conjugate(held_at(column));
        [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
            own[chunk] += times(weight, held[chunk]);
        }
    }
    [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) products[chunk] = own[chunk];
    [[dont_unroll]] for (uint chunk = 0; 4 * chunk < columns; chunk++) {
        products[chunk][0] = team_combine(0, products[chunk][0]);
        if (IS_COMPLEX) products[chunk][1] = team_combine(0, products[chunk][1]);
    }
    barrier();
}

void reflect_column(const uint column) {
    const Complex first = element(pivot_row[column / 4], column % 4);
    const float others = element(products[column / 4], column % 4).x + first.y * first.y;
    const bool is_done = is_finite(others) && others < NEGLIGIBLE;
    const float size = copy_sign(square_root(first.x * first.x + others), first.x);
    const Complex lead = first + Complex(size, 0); // of v, before it is scaled
    const Complex tau = is_done ? Complex(0) : over(lead, Complex(size, 0));
    const Complex scale = is_done ? Complex(0) : over(Complex(1, 0), lead);
    const Complex diagonal = is_done ? first : Complex(-size, 0);

    Quad shares[CHUNKS]; // how much of v each column loses
    Complex in_t = member == column ? tau : Complex(0);
    [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
        const Quad along_v = pivot_row[chunk] + times(conjugate(scale), products[chunk]);
        shares[chunk] = times(conjugate(tau), along_v);
        in_t -= sum_of_products(row_of_t[chunk], quad(shares[chunk][0], -shares[chunk][1]));
    }
    [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
        row_of_t[chunk] = replaced(is_at(chunk, column), in_t, row_of_t[chunk]);
    }
    FOR_OWN_ROWS(row) {
        if (row < column) continue;
        take_up(row, column);
        const Complex v = row == column ? Complex(1, 0) : times(scale, held_at(column));
        [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
            const Complex kept = row == column ? diagonal : v;
            held[chunk] = eliminated(held[chunk], chunk, column, kept, v, shares[chunk]);
        }
        put_down(row, column);
    }
}

void main() {
    join_team();
    [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) row_of_t[chunk] = Quad(0);
    FOR_OWN_ROWS(row) {
        read_row(matrix, row, columns);
        put_down(row, 0);
    }
    for (uint column = 0; column < columns; column++) {
        sum_products(column);
        reflect_column(column);
    }
    FOR_OWN_ROWS(row) {
        take_up(row, 0);
        write_row(row);
    }
    if (member >= min(columns, own_rows)) return;
    [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
        write(matrix, member, 4 * (CHUNKS + chunk), row_of_t[chunk][0], row_of_t[chunk][1]);
    }
}
