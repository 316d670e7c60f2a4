#version 450
#extension GL_GOOGLE_include_directive : require
// Matrices of packed codes times one vector, in one batch and with k unsplit.
//
// A thread loads a chunk: a few words of one row, whose codes share a scale and a zero point. There
// is time for only about four instructions for each code. So the scale is applied once for each
// chunk, and the vector waits in shared memory, where the whole group has put it ready for use.
#include "matvec.glsl"
#include "fields.glsl"

layout(constant_id = 10) const uint BITS = 4;
layout(constant_id = 11) const uint QUADS = 8; // a chunk has four times as many codes
// How many steps along k the part of the vector in shared memory lasts.
layout(constant_id = 12) const uint SLICE_STEPS = 1;

const uint CHUNK = 4 * QUADS;
const uint CODES_PER_WORD = 32 / BITS;
const uint STEP = TEAM * CHUNK;
const uint SLICE = SLICE_STEPS * STEP;
const uint PITCH = QUADS | 1; // odd, which keeps neighbouring threads in different banks

shared vec4 slice[SLICE / CHUNK * PITCH];
shared vec2 moments_of_teams[TEAMS];

// These hooks give bits as they lie in memory, so that nothing waits for a load before its turn.
uvec4 read_codes_0(const uint batch, const uint row, const uint k) { return uvec4(0); }
uvec4 read_codes_1(const uint batch, const uint row, const uint k) { return uvec4(0); }
uvec4 read_codes_2(const uint batch, const uint row, const uint k) { return uvec4(0); }
uvec2 read_parameters_0(const uint batch, const uint row, const uint k) { return uvec2(0); }
uvec2 read_parameters_1(const uint batch, const uint row, const uint k) { return uvec2(0); }
uvec2 read_parameters_2(const uint batch, const uint row, const uint k) { return uvec2(0); }
float decode_scale(const uint bits) { return 0; }
uint hidden_zero() { return 0; }

struct Chunk {
    uvec4 codes;
    uvec2 parameters; // the zero point and the scale
};

Chunk read_chunk(const uint matrix, const uint row, const uint k) {
    if (matrix == 0) return Chunk(read_codes_0(0, row, k), read_parameters_0(0, row, k));
    if (matrix == 1) return Chunk(read_codes_1(0, row, k), read_parameters_1(0, row, k));
    return Chunk(read_codes_2(0, row, k), read_parameters_2(0, row, k));
}

Chunk fetched[4];

// Clamped and not skipped: a branch would make each load wait for the one before.
void fetch(const uint section, const uvec4 rows, const uint k) {
    const uint at = min(k + member * CHUNK, depth - CHUNK);
    [[unroll]] for (uint d = 0; d < 4; d++) {
        if (d < byte_of(DOTS, section)) fetched[d] = read_chunk(matrix_of(section, d), rows[d], at);
    }
}

vec2 moments() {
    const vec2 own = team_moments(gl_LocalInvocationIndex * LANES, THREADS * LANES);
    barrier(); // an earlier call may still be reading
    if (member == 0) moments_of_teams[gl_LocalInvocationIndex / TEAM] = own;
    barrier();
    vec2 total = vec2(0);
    [[unroll]] for (uint team = 0; team < TEAMS; team++) total += moments_of_teams[team];
    return total / float(depth);
}

void fill_slice(const uint start) {
    const uint quads = min(SLICE, depth - start) / 4;
    barrier();
    for (uint first = gl_LocalInvocationIndex; first < quads; first += VECTOR_LOADS * THREADS) {
        vec4 values[VECTOR_LOADS];
        [[unroll]] for (uint i = 0; i < VECTOR_LOADS; i++) {
            values[i] = vector_at(0, start + 4 * min(first + i * THREADS, quads - 1));
        }
        [[unroll]] for (uint i = 0; i < VECTOR_LOADS; i++) {
            const uint quad = first + i * THREADS;
            if (quad < quads) slice[quad / QUADS * PITCH + quad % QUADS] = values[i];
        }
    }
    barrier();
}

// Each of the chunks times the vector's elements from `start` in the slice on.
vec4 multiply(const uint dots, const Chunk chunks[4], const uint start) {
    const uint zero = hidden_zero();
    vec4 sums = vec4(0), scales = vec4(0), zero_points = vec4(0);
    [[unroll]] for (uint d = 0; d < 4; d++) {
        if (d < dots) {
            scales[d] = decode_scale(chunks[d].parameters.y);
            zero_points[d] = small_float(chunks[d].parameters.x);
        }
    }
    [[unroll]] for (uint quad = 0; quad < QUADS; quad++) {
        const vec4 values = slice[start / CHUNK * PITCH + quad];
        [[unroll]] for (uint lane = 0; lane < 4; lane++) {
            const uint word = (4 * quad + lane) / CODES_PER_WORD;
            const uint place = (4 * quad + lane) % CODES_PER_WORD;
            [[unroll]] for (uint d = 0; d < 4; d++) {
                if (d < dots) {
                    const uint codes = chunks[d].codes[word];
                    const float code = centred_field(codes, place, BITS, zero_points[d], zero);
                    sums[d] = fma(code, values[lane], sums[d]);
                }
            }
        }
    }
    precise const vec4 scaled = sums * scales;
    return scaled;
}

// The next step's chunks are on their way during this one, and the first during the norm.
vec4 dot_products(const uint section, const uint layer, const uvec4 rows) {
    fetch(section, rows, 0);
    if (NORM != NO_NORM) measure_vector();
    vec4 sums = vec4(0);
    [[dont_unroll]] for (uint k = 0; k < depth; k += STEP) {
        if (k % SLICE == 0) fill_slice(k);
        const Chunk chunks[4] = fetched;
        fetch(section, rows, k + STEP);
        const vec4 terms = multiply(byte_of(DOTS, section), chunks, k % SLICE + member * CHUNK);
        sums = mix(sums, sums + terms, bvec4(k + member * CHUNK < depth));
    }
    return team_combine(0, sums);
}

void main() {
    member = gl_LocalInvocationIndex % TEAM;
    do_sections();
}
