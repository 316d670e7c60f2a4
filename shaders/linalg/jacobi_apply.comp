#version 450
#extension GL_GOOGLE_include_directive : require
// Multiplies a tile of a pair's rows by that pair's Q^H. Two-sided, a tile of the Hermitian matrix
// has the columns of another pair, and is also multiplied by its Q. See `jacobi.glsl`.
#include "jacobi.glsl"

Complex values[4];

void load_squares(const uint of_pair, const bool rotates) {
    [[unroll]] for (uint i = 0; i < 4; i++) {
        set(TILE, row_of(i), column_of(i), values[i]);
        const Complex change = rotates ? LOAD(rotations, in_rotations(of_pair, i)) : Complex(0);
        set(CHANGE, row_of(i), column_of(i), change);
    }
    barrier();
}

void main() {
    join_team();
    const uint tiles = width / SIDE, tile = team % tiles;
    matrix = team / tiles / PAIRS;
    pair = team / tiles % PAIRS;
    const bool is_paired = IS_TWO_SIDED && tile < PAIRS;
    const bool is_ours = matrix < matrices && !(is_paired && tile == pair);
    const bool rotates_rows = is_ours && ROTATES(pair) != 0;
    const bool rotates_columns = is_ours && is_paired && ROTATES(tile) != 0;
    const bool changes = rotates_rows || rotates_columns;
    if (!any_in_group(changes)) return;

    uint places[4];
    [[unroll]] for (uint i = 0; i < 4; i++) {
        const uint column = is_paired ? line_of(tile, column_of(i)) : tile * SIDE + column_of(i);
        places[i] = in_state(row_of(i), column);
        values[i] = changes ? LOAD(state, places[i]) : Complex(0);
    }
    load_squares(pair, rotates_rows);
    add_product(values, CHANGE, true, TILE, false);
    if (IS_TWO_SIDED && any_in_group(rotates_columns)) {
        load_squares(tile, rotates_columns);
        add_product(values, TILE, false, CHANGE, false);
    }
    [[unroll]] for (uint i = 0; i < 4; i++) {
        if (changes) STORE(state, places[i], values[i])
    }
}
