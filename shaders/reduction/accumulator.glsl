// What reductions and scans accumulate: four raw words, whose meaning only the hooks know. They
// hold the state of one row, or the states of ROW_LANES neighbouring rows side by side.
//
// A team of TEAM threads works on one segment of a row. Each thread has CHUNKS loads in flight,
// each of COLUMN_LANES neighbouring elements. At most one of the two lane counts is above 1.
#include "kernel.glsl"

#define State uvec4

layout(constant_id = 2) const uint TEAM = 1;
layout(constant_id = 3) const uint ROW_LANES = 1;
layout(constant_id = 4) const uint COLUMN_LANES = 1;
layout(constant_id = 5) const uint CHUNKS = 1;

layout(push_constant) uniform Parameters {
    uint rows;
    uint columns;
    uint segment_length;
    uint segments;
};

State identity() { return State(0); }
State merge(const State a, const State b) { return a; } // commutative

const uint TEAMS = THREADS / TEAM;
const uint CHUNK_STRIDE = TEAM * COLUMN_LANES;
