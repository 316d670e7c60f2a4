#version 450
#extension GL_GOOGLE_include_directive : require
// The first columns of a Cholesky factor, from the same columns of the matrix. A thread holds one
// row. A team's first members factor the square at the top, and the others follow with a slice of
// the rows below it. Every team repeats the square, so none waits for another.
#include "held_row.glsl"

layout(constant_id = 4) const uint TEAM = 1;

layout(push_constant) uniform Parameters {
    uint matrices;
    uint rows;
    uint columns;
    uint slices;
};

const uint WIDTH = 4 * CHUNKS;

// The square's current column, conjugated. Steps take turns with the two copies.
shared Complex pivot_columns[THREADS / TEAM][2][WIDTH];
#define pivot_column pivot_columns[gl_LocalInvocationIndex / TEAM][column % 2]

Quad pivot_chunk(const uint column, const uint chunk) {
    mat4x2 elements;
    [[unroll]] for (uint i = 0; i < 4; i++) elements[i] = pivot_column[4 * chunk + i];
    return transpose(elements);
}

void check(const bool is_definite) {}

void main() {
    const uint team = group_index() * (THREADS / TEAM) + gl_LocalInvocationIndex / TEAM;
    const uint matrix = team / slices, slice = team % slices;
    const uint member = gl_LocalInvocationIndex % TEAM;
    const uint row = member < WIDTH ? member : member + slice * (TEAM - WIDTH);
    read_row(min(matrix, matrices - 1), min(row, rows - 1), columns);

    bool is_definite = true;
    for (uint column = 0; column < columns; column++) {
        const Complex own = held_at(column);
        if (row < WIDTH) pivot_column[row] = conjugate(own);
        barrier();
        const float pivot = pivot_column[column].x;
        is_definite = is_definite && !is_nan(pivot) && pivot > 0;
        const Complex root = Complex(square_root(pivot), 0);
        const Complex kept = row < column ? Complex(0) : row == column ? root : over(own, root);
        const Complex multiple = over(own, Complex(pivot, 0));
        [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
            const Quad other = pivot_chunk(column, chunk);
            held[chunk] = eliminated(held[chunk], chunk, column, kept, multiple, other);
        }
    }

    if (matrix >= matrices || row >= rows || (row < WIDTH && slice > 0)) return;
    if (row == 0) check(is_definite);
    [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
        if (4 * chunk < columns) write(matrix, row, 4 * chunk, held[chunk][0], held[chunk][1]);
    }
}
