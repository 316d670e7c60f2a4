#version 450
#extension GL_GOOGLE_include_directive : require
// The steps of a recurrent layer. Each unit of each row has a state of up to four floats. A step
// has one or two stages: each multiplies the first floats of all the row's units by up to four
// matrices, and makes every unit's next state from its products.
//
// A row is one group's, which waits for its threads between stages. Or it is spread over several
// groups, and then a dispatch runs a single stage. One that runs no stage sets the first states.
//
// A step's time is that of its loads, one chunk after another. So SLICES threads may share a unit,
// each with its own chunks.
#include "kernel.glsl"

layout(constant_id = 1) const uint STATE_SIZE = 1;
layout(constant_id = 2) const uint CHUNK = 8;
layout(constant_id = 3) const bool RUNS_FIRST = true;
layout(constant_id = 4) const bool RUNS_SECOND = false;
layout(constant_id = 5) const uint SLICES = 1;

const uint WIDTH = THREADS / SLICES; // the units that a group works on at once

shared vec4 partials[SLICES > 1 ? THREADS : 1];

// (rows, 2, STATE_SIZE, units): a stage reads one of the two sides, and writes the other.
layout(binding = 0) coherent buffer States { float states[]; };

layout(push_constant) uniform Parameters {
    uint rows;
    uint units;
    uint groups_per_row;
    uint steps;
    uint first_side;
};

vec4 initial(const uint row, const uint unit) { return vec4(0); }
vec4 first_weights(const uint row, const uint source, const uint unit, const uint gate) {
    return vec4(0);
}
vec4 second_weights(const uint row, const uint source, const uint unit, const uint gate) {
    return vec4(0);
}
vec4 first_stage(const uint step, const uint row, const uint unit, const vec4 products,
                 const vec4 state) { return state; }
vec4 second_stage(const uint step, const uint row, const uint unit, const vec4 products,
                  const vec4 state) { return state; }

uint row, first_unit, side, lane, slice;

uint place(const uint at_side, const uint component, const uint unit) {
    return ((row * 2 + at_side) * STATE_SIZE + component) * units + unit;
}

void keep(const uint at_side, const uint unit, const vec4 state) {
    [[unroll]] for (uint i = 0; i < STATE_SIZE; i++) states[place(at_side, i, unit)] = state[i];
}

vec4 products_of(const bool is_first, const uint unit) {
    vec4 sums = vec4(0);
    for (uint done = slice * CHUNK; done < units; done += SLICES * CHUNK) {
        vec4 chunk = vec4(0);
        // Loads past the end are moved into range: a branch would make them wait for each other.
        [[unroll]] for (uint i = 0; i < CHUNK; i++) {
            const uint source = min(done + i, units - 1);
            const vec4 weights = is_first ? first_weights(row, source, unit, 0)
                                          : second_weights(row, source, unit, 0);
            const vec4 terms = weights * states[place(side, 0, source)];
            chunk += done + i < units ? terms : vec4(0);
        }
        sums += chunk;
    }
    return sums;
}

// The first slice gets the sum. With several, a stage has one round, and the next one's barrier
// guards `partials`.
vec4 sum_of_slices(vec4 sum) {
    if (SLICES == 1) return sum;
    partials[gl_LocalInvocationIndex] = sum;
    barrier();
    if (slice == 0) {
        [[unroll]] for (uint other = 1; other < SLICES; other++) {
            sum += partials[other * WIDTH + lane];
        }
    }
    return sum;
}

void run_stage(const bool is_first, const uint step) {
    memoryBarrierBuffer();
    barrier();
    for (uint first = first_unit; first < units; first += groups_per_row * WIDTH) {
        const uint unit = first + lane;
        const vec4 products = sum_of_slices(products_of(is_first, min(unit, units - 1)));
        if (slice == 0 && unit < units) {
            vec4 state = vec4(0);
            [[unroll]] for (uint i = 0; i < STATE_SIZE; i++) {
                state[i] = states[place(side, i, unit)];
            }
            keep(side ^ 1, unit, is_first ? first_stage(step, row, unit, products, state)
                                          : second_stage(step, row, unit, products, state));
        }
    }
    side ^= 1;
}

void main() {
    row = group_index() / groups_per_row;
    side = first_side;
    lane = gl_LocalInvocationIndex % WIDTH;
    slice = gl_LocalInvocationIndex / WIDTH;
    first_unit = row < rows ? group_index() % groups_per_row * WIDTH : units;
    if (!RUNS_FIRST && !RUNS_SECOND && first_unit + lane < units) {
        keep(side, first_unit + lane, initial(row, first_unit + lane));
    }
    for (uint step = 0; step < steps; step++) {
        if (RUNS_FIRST) run_stage(true, step);
        if (RUNS_SECOND) run_stage(false, step);
    }
}
