#version 450
#extension GL_GOOGLE_include_directive : require
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_shuffle : require
#endif
// Reduces each segment of each row to one state, in an order that depends on the shape alone.
#include "accumulator.glsl"

#define TEAM_VALUE State
State combine(const uint how, const State a, const State b) { return merge(a, b); }
#include "team.glsl"

// Where rows lie side by side in memory, this many neighbouring threads load from different rows.
layout(constant_id = 6) const uint INTERLEAVED_TEAMS = 1;
// One thread takes a whole row in one step. With known columns, most index arithmetic folds away.
layout(constant_id = 7) const bool CHUNKS_ARE_COLUMNS = false;

State load(const uint row, const uint column) { return State(0); }
void finish(const uint row, const uint segment, const State state) {}

const bool REGROUPS = INTERLEAVED_TEAMS > 1 && TEAM > 1;
shared State regrouped[REGROUPS ? THREADS : 1];

State accumulate(const uint row, const uint start, const uint end) {
    State state = identity();
    if (CHUNKS_ARE_COLUMNS) {
        if (start >= end) return state;
        [[unroll]] for (uint column = 0; column < CHUNKS; column++) {
            state = merge(state, load(row, column));
        }
        return state;
    }
    for (uint first = start; first < end; first += CHUNKS * CHUNK_STRIDE) {
        // A load past the end is repeated and dropped: a branch would make it wait for the others.
        State loaded[CHUNKS];
        [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
            const uint column = first + chunk * CHUNK_STRIDE;
            loaded[chunk] = load(row, column < end ? column : first);
        }
        State step = loaded[0];
        [[unroll]] for (uint chunk = 1; chunk < CHUNKS; chunk++) {
            const bool inside = first + chunk * CHUNK_STRIDE < end;
            step = merge(step, mix(identity(), loaded[chunk], bvec4(inside)));
        }
        state = merge(state, step);
    }
    return state;
}

void main() {
    const uint thread = gl_LocalInvocationIndex;
    const uint groups_across = ceil_divide(rows, TEAMS * ROW_LANES);
    const uint segment = group_index() / groups_across;
    if (segment >= segments) return;
    const uint first_team = group_index() % groups_across * TEAMS;

    const uint band = thread / (INTERLEAVED_TEAMS * TEAM);
    const uint team = band * INTERLEAVED_TEAMS + thread % INTERLEAVED_TEAMS;
    const uint member = thread / INTERLEAVED_TEAMS % TEAM;
    const uint row = (first_team + team) * ROW_LANES;
    const uint start = segment * segment_length;
    const uint end = row < rows ? min(start + segment_length, columns) : 0;
    State state = accumulate(row, start + member * COLUMN_LANES, end);

    if (REGROUPS) { // so that a team's states are in neighbouring threads
        regrouped[team * TEAM + member] = state;
        barrier();
        state = regrouped[thread];
    }
    state = team_combine(0, state);
    const uint finished_row = (first_team + thread / TEAM) * ROW_LANES;
    if (thread % TEAM == 0 && finished_row < rows) finish(finished_row, segment, state);
}
