#version 450
#extension GL_GOOGLE_include_directive : require
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_shuffle : require
#endif
// Running totals along each segment of each row. What comes before a segment is found by earlier
// dispatches, so no group ever waits for another.
#include "accumulator.glsl"

// How many neighbouring threads are sure to share a subgroup; 1 without subgroup operations.
layout(constant_id = 1) const uint SHUFFLE_WIDTH = 1;

// The total of all earlier segments of the row.
State total_before(const uint row, const uint segment) { return State(0); }
// The running totals within one chunk, and the last of them.
uvec4 load(const uint row, const uint column) { return uvec4(0); }
State last_of(const uvec4 running) { return running; }
void finish(const uint row, const uint column, const State before, const uvec4 running) {}

shared State exchanged[TEAM > SHUFFLE_WIDTH ? CHUNKS * THREADS / SHUFFLE_WIDTH : 1];

// For each chunk, the total of the team's earlier threads, and that of all of them.
State before[CHUNKS];
State total[CHUNKS];

// Each round joins blocks of `distance` threads in pairs. All threads of a block hold its total.
void scan_team() {
    const uint thread = gl_LocalInvocationIndex;
    [[unroll]] for (uint distance = 1; distance < TEAM; distance *= 2) {
        if (distance >= SHUFFLE_WIDTH) {
            barrier(); // the last round may still be reading
            [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
                const uint own = (chunk * THREADS + thread) / SHUFFLE_WIDTH;
                if (thread % SHUFFLE_WIDTH == 0) exchanged[own] = total[chunk];
            }
            barrier();
        }
        [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
            State other;
#ifdef SUBGROUPS
            if (distance < SHUFFLE_WIDTH) other = subgroupShuffleXor(total[chunk], distance);
            else
#endif
            other = exchanged[(chunk * THREADS + (thread ^ distance)) / SHUFFLE_WIDTH];
            if ((thread & distance) != 0) before[chunk] = merge(other, before[chunk]);
            total[chunk] = merge(total[chunk], other);
        }
    }
}

void main() {
    const uint team = group_index() * TEAMS + gl_LocalInvocationIndex / TEAM;
    const uint teams_across = ceil_divide(rows, ROW_LANES);
    const uint row = team % teams_across * ROW_LANES;
    const bool has_work = team / teams_across < segments;
    const uint segment = has_work ? team / teams_across : 0;
    const uint start = segment * segment_length;
    const uint end = has_work ? min(start + segment_length, columns) : 0;
    const uint own_start = start + gl_LocalInvocationIndex % TEAM * COLUMN_LANES;

    State carried = total_before(row, segment);
    for (uint done = 0; done < segment_length; done += CHUNKS * CHUNK_STRIDE) {
        // What is loaded in place of a chunk past the end only reaches later chunks.
        uvec4 running[CHUNKS];
        [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
            const uint column = own_start + done + chunk * CHUNK_STRIDE;
            running[chunk] = load(row, column < end ? column : start);
            total[chunk] = last_of(running[chunk]);
            before[chunk] = identity();
        }
        scan_team();
        [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
            const uint column = own_start + done + chunk * CHUNK_STRIDE;
            if (column < end) finish(row, column, merge(carried, before[chunk]), running[chunk]);
            carried = merge(carried, total[chunk]);
        }
    }
}
