// A row of a narrow matrix, in a thread's registers. An index that is not constant would move it
// to memory, so each access to one column looks at all of them.
#include "quads.glsl"

Quad held[CHUNKS];

// Zeros pad the row.
void read_row(const uint matrix, const uint row, const uint columns) {
    // Loads past the end are moved into range: a branch would make them wait for each other.
    [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
        const bool is_inside = 4 * chunk < columns;
        held[chunk] = only(bvec4(is_inside), read(matrix, row, is_inside ? chunk : 0));
    }
}

Quad held_chunk(const uint wanted) {
    Quad found = held[0];
    [[unroll]] for (uint chunk = 1; chunk < CHUNKS; chunk++) {
        found = where(bvec4(chunk == wanted), held[chunk], found);
    }
    return found;
}

Complex held_at(const uint column) { return element(held_chunk(column / 4), column % 4); }

// One step of a factorization on one chunk: `kept` goes into the column, and the later ones lose a
// multiple of another row.
Quad eliminated(const Quad values, const uint chunk, const uint column, const Complex kept,
                const Complex multiple, const Quad other) {
    const Quad rest = values - only(is_after(chunk, column), times(multiple, other));
    return replaced(is_at(chunk, column), kept, rest);
}

void write(const uint matrix, const uint row, const uint column, const vec4 real,
           const vec4 imaginary) {}
