#version 450
#extension GL_GOOGLE_include_directive : require
// Solves with a small triangular matrix. A thread takes one right side.
#include "held_row.glsl"

layout(constant_id = 4) const bool IS_UPPER = false; // otherwise lower, with ones on the diagonal

layout(push_constant) uniform Parameters {
    uint matrices;
    uint rows;
    uint sides;
};

Complex read_side(const uint matrix, const uint row, const uint side) { return Complex(0); }
void check(const bool is_regular) {}

void main() {
    const uint thread = group_index() * THREADS + gl_LocalInvocationIndex;
    const uint matrix = thread / sides, side = thread % sides;
    if (matrix >= matrices) return;

    Quad solution[CHUNKS];
    [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) solution[chunk] = Quad(0);
    bool is_regular = true;
    for (uint done = 0; done < rows; done++) {
        const uint row = IS_UPPER ? rows - 1 - done : done;
        read_row(matrix, row, rows);
        Complex rest = read_side(matrix, row, side);
        [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
            const bvec4 is_solved = IS_UPPER ? is_after(chunk, row)
                                             : lessThan(columns_of(chunk), uvec4(row));
            rest -= sum_of_products(only(is_solved, held[chunk]), solution[chunk]);
        }
        if (IS_UPPER) {
            const Complex diagonal = held_at(row);
            is_regular = is_regular && !is_zero(diagonal);
            rest = over(rest, diagonal);
        }
        [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
            solution[chunk] = replaced(is_at(chunk, row), rest, solution[chunk]);
        }
        write(matrix, row, side, rest.xxxx, rest.yyyy);
    }
    check(is_regular);
}
