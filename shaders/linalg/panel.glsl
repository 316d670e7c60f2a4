// A panel: a matrix of at most 4 * CHUNKS columns and at least as many rows, which one team of
// threads factors, a column at a time. Each row belongs to one thread. A thread with several rows
// spills them to memory.
#include "held_row.glsl"

layout(constant_id = 4) const uint TEAM = 1;
layout(constant_id = 5) const bool SPILLS = false;

// (matrices, a vector for the kernel's own use and then each part of each chunk, rows)
layout(binding = 0) buffer Spilled { vec4 spilled[]; };

layout(push_constant) uniform Parameters {
    uint matrices;
    uint rows;
    uint columns;
};

uint matrix, member, own_rows;

#define FOR_OWN_ROWS(row) for (uint row = member; row < own_rows; row += TEAM)

void join_team() {
    matrix = group_index() * (THREADS / TEAM) + gl_LocalInvocationIndex / TEAM;
    member = gl_LocalInvocationIndex % TEAM;
    own_rows = matrix < matrices ? rows : 0;
}

uint place(const uint row, const uint vector) {
    return (matrix * (1 + PARTS * CHUNKS) + vector) * rows + row;
}

Quad spilled_chunk(const uint row, const uint chunk) {
    return quad(spilled[place(row, 1 + PARTS * chunk)], spilled[place(row, PARTS + PARTS * chunk)]);
}

void spill_chunk(const uint row, const uint chunk, const Quad values) {
    spilled[place(row, 1 + PARTS * chunk)] = values[0];
    if (IS_COMPLEX) spilled[place(row, 2 + PARTS * chunk)] = values[1];
}

// These two skip the chunks that end before the column.
void take_up(const uint row, const uint column) {
    if (!SPILLS) return;
    [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
        if (chunk >= column / 4) held[chunk] = spilled_chunk(row, chunk);
    }
}

void put_down(const uint row, const uint column) {
    if (!SPILLS) return;
    [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
        if (chunk >= column / 4) spill_chunk(row, chunk, held[chunk]);
    }
}

void write_row(const uint row) {
    [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
        write(matrix, row, 4 * chunk, held[chunk][0], held[chunk][1]);
    }
}
